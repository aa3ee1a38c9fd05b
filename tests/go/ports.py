"""The subject on each other CPU that Go has, read from a core file of qemu's process.

Usage: ports.py [GO [GOARCH...]]

It compiles Go's library for each, which takes minutes, so only `make check-go-ports` runs it."""
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

from scenes import ROOT, WORK, build, check_scene, parse_reports, started, threads
from harness import wait_for_rest, wait_until

PORTS = {"386": ("i386", "i686-linux-gnu"), "arm": ("arm", "arm-linux-gnueabihf"),
         "arm64": ("aarch64", "aarch64-linux-gnu"), "riscv64": ("riscv64", "riscv64-linux-gnu"),
         "ppc64le": ("ppc64le", "powerpc64le-linux-gnu"), "s390x": ("s390x", "s390x-linux-gnu")}
# Go would otherwise keep interrupting the thread that is on the system stack.
QUIETLY = "env", "GODEBUG=asyncpreemptoff=1", "prlimit", "--stack=262144"


def natively(program, _):
    with started(program) as child:
        return child.first_line, threads(child.pid)


def from_core(program, emulator):
    with started(*QUIETLY, f"qemu-{emulator}", program) as child:
        Path(f"/proc/{child.pid}/coredump_filter").write_text("0")  # The emulator's is of no use.
        child.send_signal(signal.SIGQUIT)
        child.wait()
    core, = WORK.glob(f"qemu_{program.name}_*.core")
    return child.first_line, threads("--core", core.rename(WORK / "guest"), "--exe", program)


def riscv_core(pid, registers, entry):
    """The guest's addresses are qemu's own, so its memory is copied from there."""
    def note(kind, data):
        return struct.pack("<3I8s", 5, len(data), kind, b"CORE") + data

    notes = b"".join(note(1, struct.pack("<32xI76x32Q8x", tid, *words)) for tid, words in registers)
    parts = [(4, 0, 0, notes + note(6, struct.pack("<6Q", 9, entry, 3, 0x10040, 0, 0)))]
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end, mode in re.findall(r"^(\w+)-(\w+) (r.)", Path(f"/proc/{pid}/maps").read_text(), re.M):
            start, end = int(start, 16), int(end, 16)
            if end < 1 << 40 and end - start <= 8 << 20:
                memory.seek(start)
                parts.append((1, 6 if mode == "rw" else 5, start, memory.read(end - start)))
    offset = 64 + 56 * len(parts)
    image = struct.pack("<16s2HI3QI6H", b"\x7fELF\2\1\1", 4, 243, 1, 0, 64, 0, 0, 64, 56, len(parts), 0, 0, 0)
    for kind, flags, address, data in parts:
        image += struct.pack("<2I6Q", kind, flags, offset, address, 0, len(data), len(data), 4)
        offset += len(data)
    return image + b"".join(data for *_, data in parts)


def from_debugger(program, emulator):
    """qemu writes no core for RISC-V, so gdb gives the registers."""
    socket = WORK / "gdb"
    names = ", ".join(["$pc", *(f"$x{number}" for number in range(1, 32))])
    script = (f"target remote {socket}", "handle all nostop noprint pass", "handle SIGQUIT stop print",
              "continue", f'thread apply all printf "{32 * " %lx"}\\n", {names}', "echo end\\n")
    with subprocess.Popen([*QUIETLY, f"qemu-{emulator}", "-g", socket, program],
                          stdout=subprocess.PIPE) as child:
        try:
            wait_until(socket.exists)
            with subprocess.Popen(["gdb-multiarch", "-nx", "-q", program, *(f"-ex={line}" for line in script)],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as gdb:
                reports = child.stdout.readline()
                wait_for_rest(child.pid)
                child.send_signal(signal.SIGQUIT)
                text = "".join(iter(gdb.stdout.readline, "end\n"))
                registers = [(int(tid), [int(word, 16) for word in words.split()])
                             for tid, words in re.findall(r"\(Thread \d+\.(\d+).*\n(.*)", text)]
                entry, = struct.unpack_from("<Q", program.read_bytes(), 24)
                (WORK / "guest").write_bytes(riscv_core(child.pid, registers, entry))
                gdb.kill()
        finally:
            child.kill()
    return reports, threads("--core", WORK / "guest", "--exe", program)


go, *chosen = sys.argv[1:] or ["go"]
for port in chosen or PORTS:
    emulator, triplet = PORTS[port]
    program = build(go, port, "-ldflags=-w -linkmode=external -extldflags=-static", cgo=True,
                    GOARCH=port, GOARM="7", CC=f"{triplet}-gcc")
    reports, listing = {"386": natively, "riscv64": from_debugger}.get(port, from_core)(program, emulator)
    by_tid = {thread["tid"]: thread for thread in listing}
    for scene, tid, calls in parse_reports(reports):
        if (port, scene) == ("386", "systemstack"):
            assert by_tid[tid]["stop"] != ROOT, by_tid[tid]
            assert by_tid[tid]["frames"][-1]["function"].startswith("runtime.systemstack"), by_tid[tid]
        else:
            check_scene(scene, calls, by_tid[tid], has_c_names=True)
    print("ok", port, flush=True)
