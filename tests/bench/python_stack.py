"""Times `unspool stack` on a Python process beside `py-spy dump --native`.

Each figure is the least of nine runs, taken in turn."""
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "remote"))
from harness import UNSPOOL, run, started

PARKED = """if True:
    import sys, threading
    count = int(sys.argv[1])
    parked = threading.Barrier(count + 1)
    def descend(depth):
        sorted([0], key=lambda _: descend(depth - 1)) if depth else (parked.wait(), threading.Event().wait())
    for _ in range(count):
        threading.Thread(target=descend, args=(10,)).start()
    parked.wait()
    print(flush=True)
    threading.Event().wait()"""


def millis(command):
    start = time.perf_counter()
    output = run(*command).stdout
    assert "descend" in output, output
    return (time.perf_counter() - start) * 1e3


spy = run(f"{os.environ['SRCDIR']}/build-aux/conda-tool", "py-spy", timeout=600).stdout.strip()
for count in 1, 8, 64:
    with started(sys.executable, "-c", PARKED, count) as child:
        commands = [UNSPOOL, "stack", child.pid], [f"{spy}/bin/py-spy", "dump", "--native", "-p", child.pid]
        ours, theirs = map(min, zip(*(list(map(millis, commands)) for _ in range(9))))
    print(f"{f'python.{count}':17} {theirs / ours:7.2f}x  {ours:.1f} against {theirs:.1f} ms (py-spy)")
