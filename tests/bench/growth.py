"""Measures each subcommand's CPU time and peak memory at a usual size and at ten times that.

Each figure is the least of three runs. $UNSPOOL is the command."""
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "limits"))
from inputs import (UNSPOOL, assembled, breakpad_folder, function_with_cfi, log_of_samples,
                    started, subject)


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cost(arguments, text=""):
    """Returns milliseconds and MiB."""
    command = ["/usr/bin/time", "-f", "%M", UNSPOOL, *map(str, arguments)]
    before = children_seconds()
    result = subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE)
    return (children_seconds() - before) * 1e3, int(result.stderr.split()[-1]) / 1024


@contextmanager
def cfi_entries(count):
    yield ["cfi", function_with_cfi(".cfi_remember_state; nop; .cfi_restore_state", count)], ""


@contextmanager
def stack_frames(count):
    with started(subject(), "deep", count) as child:
        yield ["stack", child.pid], ""


@contextmanager
def stack_threads(count):
    with started(subject(), "threads", count) as child:
        yield ["stack", child.pid], ""


@contextmanager
def addr2line_functions(count):
    functions = "".join(f"f{n}: .loc 1 {n + 1}; nop; .size f{n}, 1\n" for n in range(count))
    library = assembled("lines", f'.file 1 "lines.c"\n{functions}')
    yield ["addr2line", "-f", "-j", ".text", "-e", library], "".join(f"{n:#x}\n" for n in range(count))


@contextmanager
def fix_frames(count):
    folder = breakpad_folder(f"FUNC {n:x}0 10 0 f{n}\n{n:x}0 10 1 0\n" for n in range(1, count))
    yield ["fix", "-b", folder], "".join(f"#01: ???[absent +{n:#x}1]\n" for n in range(1, count))


@contextmanager
def report_samples(count):
    yield ["report", "--format", "folded", log_of_samples(count)], ""


for job, usual in ((cfi_entries, 10000), (stack_frames, 10000), (stack_threads, 100),
                   (addr2line_functions, 10000), (fix_frames, 10000), (report_samples, 10000)):
    figures = []
    for size in usual, 10 * usual:
        with job(size) as request:
            figures.append(min(cost(*request) for _ in range(3)))
    (small_time, small_memory), (large_time, large_memory) = figures
    print(f"{job.__name__.replace('_', '.'):20} {usual:6} and ten times: {small_time:6.1f} and "
          f"{large_time:6.1f} ms ({large_time / small_time:4.1f}x), {small_memory:5.1f} and "
          f"{large_memory:5.1f} MiB")
