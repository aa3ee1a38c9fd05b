"""Measures `unspool addr2line` beside its peers, and how its first answer grows with the file.

usage: symbols.py UNSPOOL. Each figure is the least of nine alternating runs."""
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "symbol"))
from oracle import code_addresses, run

OURS = [Path(sys.argv[1]).resolve(), "addr2line"]
LIBC = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
PEERS = ["addr2line", "llvm-addr2line-14", "eu-addr2line"]
UNIT = "".join(f"static inline int inner{n}(volatile int *p) {{ return *p * {n}; }}\n"
               f"__attribute__((used)) static int f{n}(int *p) {{ return inner{n}(p) + 1; }}\n"
               for n in range(100))


def lines(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def least(*jobs):
    def millis(tool, path, text):
        start = time.perf_counter()
        run(*tool, "-afi", "-e", path, text=text)
        return (time.perf_counter() - start) * 1e3

    return [min(column) for column in zip(*([millis(*job) for job in jobs] for _ in range(9)))]


def beside_peers(name, count, peers):
    text = lines(code_addresses(LIBC, count))
    ours, *theirs = least(*((tool, LIBC, text) for tool in [OURS, *([peer] for peer in peers)]))
    best, peer = min(zip(theirs, peers))
    print(f"{name:23} {best / ours:7.2f}x  {ours:.1f} against {best:.1f} ms ({peer})")
    return text


def growth(compiler):
    """The address is in the last unit, which is the worst case. clang writes no .debug_aranges."""
    run(compiler, "-O2", "-g", "-c", "-xc", "-", "-o", "unit.o", text=UNIT)
    jobs = []
    for units in 100, 1000:
        run("gcc", "-shared", "-nostdlib", *["unit.o"] * units, "-o", units)
        last = max(int(line.split()[0], 16) for line in run("nm", units).stdout.splitlines()
                   if line.endswith(" f0"))
        jobs.append((OURS, units, lines([last])))
    small, large = least(*jobs)
    megabytes = Path("1000").stat().st_size / 1e6
    print(f"{f'addr2line.growth.{compiler}':23} {large / small:7.2f} times as long for 10 times "
          f"the file: {small:.1f} and {large:.1f} ms ({megabytes:.0f} MB)")


os.environ.pop("DEBUGINFOD_URLS", None)
beside_peers("addr2line.first", 1, PEERS)
batch = beside_peers("addr2line.batch", 10000, PEERS[:2])
peak = int(run("/usr/bin/time", "-f", "%M", *OURS, "-afi", "-e", LIBC, text=batch).stderr)
print(f"{'addr2line.memory':23} {peak * 1024 / 1e6:7.1f} MB at the peak of the batch")
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    growth("gcc")
    growth("clang")
