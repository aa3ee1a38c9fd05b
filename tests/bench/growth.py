"""Measures each subcommand's CPU time and peak memory at a usual size and at ten times that.

Each figure is the least of three runs. $UNSPOOL is the command."""
import re
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "limits"))
from inputs import (HERE, UNSPOOL, assembled, breakpad_folder, build, function_with_cfi,
                    library_with_dies, log_of_samples, run, started, subject)

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cost(arguments, text="", status=0):
    """Returns milliseconds and MiB. The input must be within every limit."""
    command = ["/usr/bin/time", "-f", "%M", UNSPOOL, *map(str, arguments)]
    before = children_seconds()
    result = subprocess.run(command, input=text, text=True, capture_output=True)
    seconds = children_seconds() - before
    assert result.returncode == status, result.stderr
    assert not re.search("past a limit|stopped:|left out", result.stdout + result.stderr), arguments
    return seconds * 1e3, int(result.stderr.split()[-1]) / 1024


@contextmanager
def cfi_entries(count):
    yield ["cfi", function_with_cfi(".cfi_remember_state; nop; .cfi_restore_state", count)], ""


@contextmanager
def cfi_states(depth):
    nest = "; ".join([".cfi_remember_state; nop"] * depth + [".cfi_restore_state; nop"] * depth)
    yield ["cfi", function_with_cfi(nest, 1000)], ""


@contextmanager
def stack_expression_steps(count):
    """In each of 1,000 frames."""
    program = build(f"steps{count}", HERE / "subject.c", f"-DEXPRESSION_STEPS={count}")
    with started(program, "deep", 1000) as child:
        yield ["stack", "--raw", child.pid], ""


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
def addr2line_nesting(depth):
    """In each of 100 functions."""
    library = library_with_dies("".join(
        f'.byte 2; .asciz "f"; .quad code + {n}; .byte 1\n'
        f'.rept {depth}; .byte 3; .asciz "g"; .quad code + {n}; .byte 1; .endr; .zero {depth + 1}\n'
        for n in range(100)), 100)
    yield ["addr2line", "-fi", "-j", ".text", "-e", library], "".join(f"{n:#x}\n" for n in range(100))


@contextmanager
def addr2line_decompressed_kib(size):
    """The function comes last, so the whole section is decoded."""
    filler = f'.rept {size}; .byte 4; .fill 1021, 1, 0x6e; .byte 0, 0; .endr\n'
    library = library_with_dies(filler + '.byte 2; .asciz "f"; .quad code; .byte 1, 0, 0')
    run("objcopy", "--compress-debug-sections=zlib", library)
    yield ["addr2line", "-f", "-j", ".text", "-e", library, "0"], ""


@contextmanager
def addr2line_line_bytes(length):
    """In each of 1,000 lines."""
    yield ["addr2line", "-e", subject()], ("0" * length + "\n") * 1000


@contextmanager
def fix_line_bytes(length):
    """In each of 100 lines, of things that begin like frames."""
    yield ["fix"], ("#01: ???[ " * (length // 10) + "\n") * 100


@contextmanager
def run_threads(count):
    """In a crash report. The peak is the program's own too."""
    yield ["run", "--all-threads", "--", subject(), "crash", count], "", 128 + signal.SIGABRT


@contextmanager
def fix_frames(count):
    folder = breakpad_folder(f"FUNC {n:x}0 10 0 f{n}\n{n:x}0 10 1 0\n" for n in range(1, count))
    yield ["fix", "-b", folder], "".join(f"#01: ???[absent +{n:#x}1]\n" for n in range(1, count))


@contextmanager
def report_samples(count):
    yield ["report", "--format", "folded", log_of_samples(count)], ""


for job, usual in ((cfi_entries, 10000), (cfi_states, 6), (stack_expression_steps, 400),
                   (stack_frames, 10000), (stack_threads, 100), (run_threads, 100),
                   (addr2line_functions, 10000), (addr2line_nesting, 100),
                   (addr2line_decompressed_kib, 10000), (addr2line_line_bytes, 6000),
                   (fix_line_bytes, 100000), (fix_frames, 10000), (report_samples, 10000)):
    figures = []
    for size in usual, 10 * usual:
        with job(size) as request:
            figures.append(min(cost(*request) for _ in range(3)))
    (small_time, small_memory), (large_time, large_memory) = figures
    print(f"{job.__name__.replace('_', '.', 1):26} {usual:6} and ten times: {small_time:6.1f} and "
          f"{large_time:6.1f} ms ({large_time / small_time:4.1f}x), {small_memory:5.1f} and "
          f"{large_memory:5.1f} MiB")
