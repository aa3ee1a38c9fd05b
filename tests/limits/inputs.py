"""Inputs of any size for each subcommand, made in a scratch folder."""
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "remote"), str(HERE.parent / "trace")]
import eventlog
from harness import CC, UNSPOOL, WORK, build, gcore, run, started


def subject():
    return build("subject", HERE / "subject.c")


def assembled(name, text):
    run(*CC, "-shared", "-nostdlib", "-x", "assembler", "-", "-o", WORK / name, input=text + "\n")
    return WORK / name


def function_with_cfi(directives, copies=1):
    return assembled("cfi", f".rept {copies}; .cfi_startproc; nop; {directives}; nop; .cfi_endproc; .endr")


def breakpad_folder(lines):
    """Symbols for a module called "absent"."""
    (WORK / "absent.sym").write_text("MODULE Linux x86_64 0 absent\nFILE 0 file.c\n" + "".join(lines))
    return WORK


def log_of_samples(count):
    """Each sample has a stack of its own, ten frames deep at most."""
    events = [eventlog.event("frame", 1, i, (i - 1) * (i % 10 != 1), 0, i) + eventlog.sample(i, i)
              for i in range(1, count + 1)]
    blocks = (eventlog.block(events[i:i + 500]) for i in range(0, count, 500))
    (WORK / "log").write_bytes(eventlog.header() + b"".join(blocks) + eventlog.END)
    return WORK / "log"
