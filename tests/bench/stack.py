"""Measures `unspool stack`: how long threads stay stopped, growth with threads, and a large core.

Each figure is the least of nine runs."""
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "remote"))
from harness import UNSPOOL, crash_core, peak_kib, run, started, subject


def millis(*command):
    def once():
        start = time.perf_counter()
        run(*command)
        return (time.perf_counter() - start) * 1e3

    return min(once() for _ in range(9))


times = {}
for count in 64, 640:
    with started(subject(), "park", count) as child:
        longest, mean = min(tuple(map(float, run(sys.argv[1], child.pid).stdout.split()[::-1]))
                            for _ in range(9))
        ours = times[count] = millis(UNSPOOL, "stack", "--raw", child.pid)
        theirs = millis("eu-stack", "-q", "-p", child.pid)
    print(f"{f'stopped.{count}':17} {mean:7.2f} ms a thread on average, {longest:.2f} ms at most")
    print(f"{f'threads.{count}':17} {theirs / ours:7.2f}x  {ours:.1f} against {theirs:.1f} ms (eu-stack)")
print(f"{'threads.growth':17} {times[640] / times[64]:7.2f} times as long for 10 times the threads")

with started(subject(), "large", 2048) as child:
    core = crash_core(child)
raw, named = (peak_kib(UNSPOOL, "stack", *flags, "--core", core) / 1024 for flags in (["--raw"], []))
print(f"{'core.memory':17} {raw:7.1f} MiB for a 2 GiB core of 640 threads, {named:.1f} MiB with lines")
