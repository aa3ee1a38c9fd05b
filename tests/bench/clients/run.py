"""Runs real clients of libunwind on it and on the drop-in, and compares their frames and times.

Usage: run.py UNSPOOL [CLIENT...]

A client takes stacks from under 20 levels of recursion. It reports how many frames one has, and the
seconds that one takes. Each time is the best of several runs, which alternate between the libraries.
"""
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 7
DUMPS = 5


def conda(package):
    tool = HERE.parents[2] / "build-aux/conda-tool"
    return Path(subprocess.check_output([tool, package], text=True).strip()) / "bin"


def run(launcher, *command, **variables):
    """Returns what a client printed, having made sure of which library served it."""
    done = subprocess.run([*launcher, *command], capture_output=True, text=True,
                          env=os.environ | variables | {"UNSPOOL_VERBOSE": "1"})
    if done.returncode != 0 or ("unspool" in done.stderr) != bool(launcher):
        sys.exit(f"{command[0]} failed, or ran on the wrong library:\n{done.stderr}")
    return done.stdout


def self_timed(*command, **variables):
    def measure(launcher):
        frames, seconds = run(launcher, *command, **variables).split()
        return int(frames), float(seconds)

    return measure


def julia(_):
    return self_timed(conda("julia=1.12") / "julia", "--startup-file=no", HERE / "backtraces.jl")


def memray(folder):
    return self_timed(conda("memray") / "python", HERE / "allocations.py", folder / "capture")


def py_spy(_):
    """Times the whole command, since one that samples keeps to its rate however fast the walk is."""
    spy = conda("py-spy") / "py-spy"

    def measure(launcher):
        with subprocess.Popen(["/usr/bin/python3", HERE / "waits.py"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as subject:
            subject.stdout.readline()
            start = time.monotonic()
            for _ in range(DUMPS):
                dump = run(launcher, spy, "dump", "--native", "--json", "--pid", str(subject.pid))
            return len(json.loads(dump)[0]["frames"]), (time.monotonic() - start) / DUMPS

    return measure


def compile_client(folder, source, *libraries):
    program = folder / Path(source).stem
    subprocess.run(["g++", "-O2", HERE / source, *libraries, "-o", program], check=True)
    return program


def jemalloc(folder):
    return self_timed(compile_client(folder, "jemalloc.cc", "-ljemalloc", "-lunwind"),
                      MALLOC_CONF="prof:true,lg_prof_sample:0")


def glog(folder):
    return self_timed(compile_client(folder, "glog.cc", "-lglog"))


def tarantool(_):
    return self_timed("tarantool", HERE / "fibers.lua")


CLIENTS = {"Julia": julia, "memray": memray, "py-spy": py_spy, "jemalloc": jemalloc, "glog": glog,
           "tarantool": tarantool}


def compare(name, unspool):
    """Prints a row, and returns whether the drop-in gave at least as many frames."""
    with tempfile.TemporaryDirectory() as folder:
        measure = CLIENTS[name](Path(folder))
        rounds = [(measure([]), measure([unspool, "run", "--libunwind", "--"])) for _ in range(ROUNDS)]
    (their_frames, theirs), (our_frames, ours) = (min(side, key=lambda result: result[1])
                                                  for side in zip(*rounds))
    print(f"{name:10} {their_frames:9} {our_frames:8} {theirs * 1e6:12,.2f} {ours * 1e6:11,.2f}"
          f" {theirs / ours:7.2f}", flush=True)
    return our_frames >= their_frames


if len(sys.argv) < 2 or set(sys.argv[2:]) - CLIENTS.keys():
    sys.exit(f"{__doc__}\nThe clients are {', '.join(CLIENTS)}.")
print(f"{'':10} {'Frames':>18} {'Microseconds':>24}")
print(f"{'Client':10} {'libunwind':>9} {'drop-in':>8} {'libunwind':>12} {'drop-in':>11} {'Ratio':>7}")
if not all([compare(name, sys.argv[1]) for name in sys.argv[2:] or CLIENTS]):
    sys.exit("The drop-in lost frames.")
