"""Waits for its input to end, under native and Python frames, for py-spy to look at."""
import os


def descend(depth):
    if depth > 0:
        return sorted([depth - 1], key=descend)
    os.write(1, b"ready\n")
    return os.read(0, 1)


descend(20)
