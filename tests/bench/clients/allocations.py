"""Allocates under memray's tracker, with native stacks. The argument names the capture file."""
import sys
import time

import memray

SIZE = 4321
COUNT = 20000


def descend(depth):
    if depth > 0:
        return next(map(descend, [depth - 1]))  # A call through C, which leaves native frames.
    start = time.perf_counter()
    for _ in range(COUNT):
        bytearray(SIZE)
    return (time.perf_counter() - start) / COUNT


with memray.Tracker(destination=memray.FileDestination(sys.argv[1], overwrite=True),
                    native_traces=True):
    seconds = descend(20)
records = memray.FileReader(sys.argv[1]).get_allocation_records()
record = next(record for record in records if SIZE <= record.size < SIZE + 64)
print(len(record.native_stack_trace()), seconds)
