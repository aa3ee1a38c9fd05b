"""How `unspool report` grows with its input.

usage: profiler.py UNSPOOL
"""
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "trace"))
from eventlog import END, block, event, header, sample

FRAMES = 5000


def write_log(path, samples):
    """A seeded tree of FRAMES frames, and samples spread over all of it."""
    draw = random.Random(1)
    frames = [event("frame", 0, i, draw.randrange(i // 2, i), 0, i) for i in range(1, FRAMES + 1)]
    with open(path, "wb") as log:
        log.write(header() + b"".join(block(frames[i:i + 1000]) for i in range(0, FRAMES, 1000)))
        for first in range(0, samples, 1000):
            log.write(block(sample((first + i) * 1_000_000, draw.randint(1, FRAMES))
                            for i in range(1000)))
        log.write(END)


def report_cost(unspool, form, log):
    """Gives the least seconds of three runs, and the peak memory in MB."""
    costs = []
    for _ in range(3):
        start = time.perf_counter()
        errors = subprocess.run(["/usr/bin/time", "-f", "%M", unspool, "report", "-f", form, log],
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True).stderr
        costs.append((time.perf_counter() - start, int(errors.split()[-1]) / 1024))
    return min(costs)


def main(unspool):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_log(folder / "small", 100_000)
        write_log(folder / "large", 1_000_000)
        for form in "text", "folded", "svg", "pprof", "chrome":
            (small, small_mb), (large, large_mb) = (report_cost(unspool, form, folder / size)
                                                    for size in ("small", "large"))
            print(f"{'report.' + form:22} {large / small:7.2f}x from 100,000 samples to a million "
                  f"({small:.3f} to {large:.3f} s, {small_mb:.1f} to {large_mb:.1f} MB)")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 2 else __doc__)
