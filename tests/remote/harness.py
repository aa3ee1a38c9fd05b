"""Starts processes for `unspool stack` to read, and runs it on them."""
import ctypes
import json
import os
import re
import resource
import shlex
import signal
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNSPOOL = os.environ["UNSPOOL"]
CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))
_scratch = tempfile.TemporaryDirectory()
WORK = Path(_scratch.name).resolve()
os.environ.pop("DEBUGINFOD_URLS", None)


def run(*command, status=0, timeout=60, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout,
                            errors="replace", **options)
    assert status in (None, result.returncode), f"{command}: {result.returncode}: {result.stderr}"
    return result


def build(name, source, *flags, compiler=CC):
    output = WORK / name
    if not output.exists():
        output.parent.mkdir(exist_ok=True)
        run(*compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", HERE / source, "-o", output, *flags)
    return output


def subject():
    return build("subject", "subject.c", "-ldl")


def plugin(name, *flags, function="plugin_inner", frame=256):
    return build(name, "plugin.c", "-shared", "-fPIC", f"-DNAME={function}", f"-DFRAME={frame}", *flags)


def move_headers(path):
    """As patchelf does to make room, moves a 64-bit file's program headers and notes to a writable
    segment at its end, whose address is not its offset."""
    image = bytearray(path.read_bytes())
    image += bytes(-len(image) % 0x10000)
    (table,), (count,) = struct.unpack_from("<Q", image, 32), struct.unpack_from("<H", image, 56)
    segments = list(map(list, struct.iter_unpack("<2I6Q", image[table:table + 56 * count])))
    offset, shift, size = len(image), 2048, 4096
    address = offset + (2 << 20)
    for segment in segments:
        if segment[0] == 4:
            segment[2:5] = (start + shift + segment[2] for start in (offset, address, address))
    # The loader clears the tail, and that write is what puts the segment in a core.
    segments.append([1, 6, offset, address, address, size - 8, size, 0x10000])
    headers = b"".join(struct.pack("<2I6Q", *segment) for segment in segments)
    struct.pack_into("<Q", image, 32, offset)
    struct.pack_into("<H", image, 56, count + 1)
    path.write_bytes(image + headers.ljust(shift, b"\0") + image[:size - shift])
    return path


def status_field(pid, key):
    return re.search(rf"^{key}:\t(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def states(pid):
    return {status_field(tid, "State") for tid in os.listdir(f"/proc/{pid}/task")}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def wait_for_rest(pid, resting="SZ"):
    """Threads are looked at one by one, and may wake each other meanwhile. But if none has run
    between two rounds, there was a moment at which all slept."""
    def look():
        try:
            return [re.findall(r"^(?:State|\w+_ctxt_switches):\t(\w+)", path.read_text(), re.M)
                    for path in Path(f"/proc/{pid}/task").glob("*/status")]
        except (FileNotFoundError, ProcessLookupError):
            return []

    wait_until(lambda: (seen := look()) and all(state in resting for state, *_ in seen)
               and seen == look())


def suspend(child):
    """A thread that is let go runs its system call instruction again, so its pc moves for a moment.
    That of a stopped one does not."""
    child.send_signal(signal.SIGSTOP)
    wait_for_rest(child.pid, "T")


def allow_inspection():
    """Lets a child dump core and, under Yama, be traced by its siblings."""
    pr_set_ptracer = 0x59616D61
    ctypes.CDLL(None).prctl(pr_set_ptracer, ctypes.c_ulong(os.getpid()), 0, 0, 0)
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))


@contextmanager
def started(*command, settle=True):
    """Yields a process that has printed a line and, with `settle`, has come to rest."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          cwd=WORK, bufsize=0, preexec_fn=allow_inspection) as child:
        try:
            child.first_line = child.stdout.readline()
            assert child.first_line, f"{command} did not start"
            if settle:
                wait_for_rest(child.pid)
            yield child
        finally:
            child.kill()


def gcore(child):
    run("gdb", "-nx", "-batch", "-readnever", "-iex", "set auto-load off", "-iex",
        "set auto-solib-add off", "-p", child.pid, "-ex", f"gcore {WORK}/gcore.{child.pid}")
    return WORK / f"gcore.{child.pid}"


def crash_core(child):
    """Has the kernel write the core. Where the system sends cores elsewhere, gdb stands in."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not re.fullmatch(r"core[^/]*", pattern) or not resource.getrlimit(resource.RLIMIT_CORE)[1]:
        print("The kernel writes no core file here: using gcore.")
        return gcore(child)
    child.send_signal(signal.SIGABRT)
    child.send_signal(signal.SIGCONT)
    child.wait()
    return next(WORK.glob("core*")).rename(WORK / f"kernel.{child.pid}")


def stack(*arguments, **options):
    return run(UNSPOOL, "stack", *arguments, **options)


def threads(*arguments):
    """Runs the command, which must have nothing to warn of."""
    result = stack("--json", *arguments)
    assert not result.stderr, result.stderr
    return json.loads(result.stdout)["threads"]


def physical(thread):
    return [frame for frame in thread["frames"] if "pc" in frame and not frame.get("inlined")]


def functions(thread):
    return [frame.get("function") for frame in physical(thread)]


def addresses(listing):
    return {thread["tid"]: [int(frame["pc"], 16) for frame in physical(thread)] for thread in listing}


def eu_stack(*arguments):
    """The addresses by thread, according to elfutils."""
    blocks = re.split(r"^TID ", run("eu-stack", "-q", "-n0", *arguments).stdout, flags=re.M)[1:]
    return {int(block.split(":")[0]): [int(pc, 16) for pc in re.findall(r"^#\d+ +(0x\w+)", block, re.M)]
            for block in blocks}


def python_with_threads():
    return started("/usr/bin/python3", "-c", """if True:
        import os, queue, select, signal, threading, time
        signal.alarm(120)
        waits = [lambda: time.sleep(120), queue.Queue().get, lambda: select.select([], [], []),
                 lambda: sorted([1, 2], key=lambda _: os.read(0, 1))]
        for wait in waits:
            threading.Thread(target=wait).start()
        print("ready", flush=True)
        threading.Event().wait()""")


def cxx_with_threads():
    return started(build("workers", "workers.cc", compiler=CXX))


def peak_kib(*command):
    return int(run("/usr/bin/time", "-f", "%M", *command).stderr.split()[-1])
