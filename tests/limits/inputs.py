"""Inputs of any size for each subcommand, made in a scratch folder."""
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "remote"), str(HERE.parent / "trace")]
import eventlog
from harness import CC, CXX, UNSPOOL, WORK, build, gcore, run, started

CODE = 0x10000000  # Where an assembled library has its code, and where subject.c generates some.


def subject():
    return build("subject", HERE / "subject.c")


def assembled(name, text, *flags):
    run(*CC, "-shared", "-nostdlib", f"-Wl,-Ttext={CODE:#x}", *flags, "-x", "assembler", "-", "-o",
        WORK / name, input=text + "\n")
    return WORK / name


def function_with_cfi(directives, copies=1):
    return assembled("cfi", f".rept {copies}; .cfi_startproc; nop; {directives}; nop; .cfi_endproc; .endr")


def library_with_dies(dies, functions=1):
    """A C++ unit that covers so many one-byte functions from `code` on. In `dies`, abbreviation 2 is a
    function and 3 an inlined call, each with a name, an address and a size; 4 is a namespace."""
    return assembled("dies", f"""
        code: .zero {functions}
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x13, 0x0b, 0x11, 1, 0x12, 6, 0, 0
        .byte 2, 0x2e, 1, 3, 8, 0x11, 1, 0x12, 0x0b, 0, 0
        .byte 3, 0x1d, 1, 3, 8, 0x11, 1, 0x12, 0x0b, 0, 0
        .byte 4, 0x39, 1, 3, 8, 0, 0, 0
        .section .debug_info
        unit: .long 1f - unit - 4; .short 4; .long 0; .byte 8
        .byte 1, 4; .quad code; .long {functions}
        {dies}
        1:""")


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
