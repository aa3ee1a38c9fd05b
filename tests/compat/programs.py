"""Debian's heaptrack, gperftools, strace and perf, unmodified, looking at Debian's python3.

Each runs with libunwind and with the drop-in, and the frames are compared: a client that loses
them all still exits 0. A frame is a module and an offset in it.
"""
import collections
import os
import re
import struct
import subprocess
import sysconfig
import tempfile
import unittest
from pathlib import Path

DROP_IN = Path(os.environ["BUILDDIR"]) / "lib/unspool/compat"
LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
PYTHON = os.path.realpath("/usr/bin/python3")

# Calls `leaf` at the bottom of C stacks of several depths.
NESTED = """
def descend(depth):
    return leaf() if depth == 0 else sorted([depth - 1], key=descend)
for depth in range(6):
    descend(depth)
"""


def python(leaf):
    return [PYTHON, "-S", "-c", f"import _signal, posix\ndef leaf(): {leaf}\n{NESTED}"]


def main_range():
    """Where Py_BytesMain is. main jumps to it, and so has no frame."""
    symbols = subprocess.check_output(["nm", "-DS", PYTHON], text=True)
    start, size = re.search(r"(\w+) (\w+) T Py_BytesMain$", symbols, re.M).groups()
    return range(int(start, 16), int(start, 16) + int(size, 16) + 1)


MAIN = main_range()


def reaches_main(stack):
    return any(module == PYTHON and offset in MAIN for module, offset in stack)


def locate(modules, pc):
    """Takes (start, end, bias, path) for each mapping."""
    return next(((path, pc - bias) for start, end, bias, path in modules if start <= pc < end),
                ("", pc))


def parse_maps(text):
    modules = []
    for start, end, offset, path in re.findall(r"(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(\S+)", text):
        bias = 0 if path == PYTHON else int(start, 16) - int(offset, 16)  # python3 is not PIE.
        modules.append((int(start, 16), int(end, 16), bias, path))
    return modules


def parse_heaptrack(text):
    modules, stacks, allocations = [], [()], collections.Counter()
    for kind, *fields in filter(None, map(str.split, text.splitlines())):
        if kind == "m" and len(fields) > 2:
            bias, *segments = (int(field, 16) for field in fields[2:])
            path = PYTHON if fields[1] == "x" else fields[1]
            modules += [(bias + start, bias + start + size, bias, path)
                        for start, size in zip(segments[::2], segments[1::2])]
        elif kind == "t":
            stacks.append((locate(modules, int(fields[0], 16)), *stacks[int(fields[1], 16)]))
        elif kind == "+":
            allocations[stacks[int(fields[1], 16)]] += 1
    return allocations


def parse_cpu_profile(data):
    """A header, then a count, a depth and the pcs for each stack, then a trailer and the maps."""
    word, at, records = struct.calcsize("P"), 0, []
    while not records or records[-1] != (0, (0,)):
        count, depth = struct.unpack_from("PP", data, at)
        records.append((count, struct.unpack_from(f"{depth}P", data, at + 2 * word)))
        at += (2 + depth) * word
    modules = parse_maps(data[at:].decode())
    stacks = collections.Counter()
    for count, pcs in records[1:-1]:
        stacks[tuple(locate(modules, pc) for pc in pcs)] += count
    return stacks


class Clients(unittest.TestCase):
    maxDiff = 2000

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        # Both paths have one length, so that python3 allocates alike under both.
        (self.folder / "drop-in").symlink_to(DROP_IN)
        (self.folder / "nothing").mkdir()

    def run_client(self, command, ours, **variables):
        """Runs a client, and makes sure of which library it loaded."""
        for old in self.folder.glob("loader.*"):
            old.unlink()
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "PYTHONHASHSEED": "0",
                       "LD_LIBRARY_PATH": str(self.folder / ("drop-in" if ours else "nothing")),
                       "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(self.folder / "loader"),
                       "TCMALLOC_STACKTRACE_METHOD": "libunwind", **variables}
        done = subprocess.run(command, env=environment, cwd=self.folder, text=True, timeout=120,
                              capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        loaded = "".join(log.read_text() for log in self.folder.glob("loader.*"))
        self.assertIn("libunwind", loaded)
        self.assertEqual("libunspool.so" in loaded, ours)
        return done

    def assert_same_stacks(self, trace, at_least):
        """Compares the stacks that pass through python3, and how often each occurs."""
        theirs, ours = ({stack: count for stack, count in trace(which).items()
                         if any(module == PYTHON for module, _ in stack)}
                        for which in (False, True))
        self.assertEqual(ours, theirs)
        self.assertGreaterEqual(sum(map(reaches_main, ours)), at_least)

    def test_heaptrack_records_the_same_stacks(self):
        def trace(ours):
            # heaptrack does not truncate it, so the end of a longer run would count again.
            (self.folder / "raw").unlink(missing_ok=True)
            self.run_client(python("bytearray(100000)"), ours, DUMP_HEAPTRACK_OUTPUT="raw",
                            LD_PRELOAD="/usr/lib/heaptrack/libheaptrack_preload.so")
            return parse_heaptrack((self.folder / "raw").read_text())
        self.assert_same_stacks(trace, 100)

    def test_heap_profiler_records_the_same_stacks(self):
        def trace(ours):
            self.run_client(python("bytearray(100000)"), ours, HEAPPROFILE="heap",
                            LD_PRELOAD=str(LIBRARIES / "libtcmalloc.so.4"))
            text = (self.folder / "heap.0001.heap").read_text()
            modules = parse_maps(text)
            return {tuple(locate(modules, int(pc, 16)) for pc in pcs.split()): count
                    for count, pcs in re.findall(r"\[ *(\d+): *\d+\] @ (0x.*)", text)}
        self.assert_same_stacks(trace, 20)

    def profile(self, leaf, ours, frequency):
        self.run_client(python(leaf), ours, CPUPROFILE="cpu", CPUPROFILE_FREQUENCY=str(frequency),
                        LD_PRELOAD=str(LIBRARIES / "libprofiler.so.0"))
        return parse_cpu_profile((self.folder / "cpu").read_bytes())

    def test_cpu_profiler_records_the_same_stacks_for_the_same_signals(self):
        def trace(ours):
            # The timer cannot be turned off, so signals come by the hundred and its few drop out.
            stacks = self.profile("list(map(_signal.raise_signal, [_signal.SIGPROF] * 100))", ours, 1)
            return {stack: count // 100 for stack, count in stacks.items() if count >= 100}
        self.assert_same_stacks(trace, 6)

    def test_cpu_profiler_reaches_main_from_its_timer(self):
        stacks = self.profile("sum(n * n % 7 for n in range(1000000))", True, 1000)
        self.assertGreater(stacks.total(), 20)
        lost = [stack for stack in stacks
                if not reaches_main(stack) and any(module == PYTHON for module, _ in stack[1:-1])]
        self.assertEqual(lost, [])
        whole = sum(count for stack, count in stacks.items() if reaches_main(stack))
        self.assertGreater(whole, 0.9 * stacks.total())

    def assert_at_least(self, ours, theirs, deep):
        """Each of our stacks starts with all of libunwind's frames."""
        self.assertEqual(len(ours), len(theirs))
        for our, their in zip(ours, theirs):
            self.assertEqual(our[:len(their)], their)
        self.assertGreaterEqual(sum(len(stack) > 12 for stack in ours), deep)

    def test_strace_prints_at_least_the_same_frames(self):
        def trace(ours):
            # It crosses an exec and a dlopen. The traced programs see neither library.
            self.run_client(["strace", "-k", "-o", "calls", "-E", "LD_LIBRARY_PATH", "-E", "LD_DEBUG",
                             "-e", "trace=openat,getppid", "env",
                             *python("import _json; posix.getppid()")], ours)
            calls = re.split(r"^(?! >)", (self.folder / "calls").read_text(), flags=re.M)
            return [re.findall(r"^ > (\S+?)\(.*\) \[(\w+)\]$", call, re.M) for call in calls]
        self.assert_at_least(trace(True), trace(False), 6)

    def test_perf_script_prints_at_least_the_same_frames(self):
        subprocess.run(["perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event",
                        "--event=cpu-clock:u", "--freq=500", "--call-graph=dwarf,16384",
                        "--output=perf.data", "--",
                        *python("sum(n * n % 7 for n in range(1000000))")],
                       env={"PATH": os.environ["PATH"]}, cwd=self.folder, check=True, timeout=120)

        def trace(ours):
            done = self.run_client(["perf", "script", "--input=perf.data", "--no-inline",
                                    "--fields=tid,ip,dso"], ours)
            self.assertNotIn("unwind:", done.stderr)
            return [re.findall(r"^\t *(\w+) \((/.*)\)$", sample, re.M)
                    for sample in done.stdout.split("\n\n")]
        self.assert_at_least(trace(True), trace(False), 20)


unittest.main()
