"""Checks in which one build reads another CPU's files, cores, snapshots and processes."""
import json
import os
import re
import signal
import struct
import subprocess
import sys

from toolchain import NATIVE, SOURCE, native, require, run

UNSPOOL = NATIVE / "unspool"
FRAMES_IN_HANDLER = 5  # What the subject notes after its snapshot.


def build_tool(host, folder, name):
    """Returns the words that run it."""
    return [*host.runner(), host.compile(folder / f"{name}-{host.name}", f"tests/arch/{name}.c",
                                         "tests/support/live.c", host.folder / "static/libunspool.a")]


def cfi(build, folder):
    """ARM's libraries have no DWARF CFI, so there it takes a program's .debug_frame."""
    if build.name == "arm":
        files = [build.compile(folder / "registers.so", "tests/arch/registers.c", "-g", "-shared")]
    else:
        files = [f"/usr/{build.triplet}/lib/{name}" for name in ("libc.so.6", "libstdc++.so.6")]
    files.append(build.folder / ".libs/libunspool.so")
    run(sys.executable, SOURCE / "tests/cli/readelf.py", *files,
        env=os.environ | {"UNSPOOL": str(UNSPOOL)})


def numbers(lines):
    return [int(line, 16) for line in lines if line.startswith("0x")]


def require_frames(found, recorded):
    """The recorded pcs must follow one another among those found."""
    starts = range(len(found))
    require(len(recorded) > 5 and any(found[i:i + len(recorded)] == recorded for i in starts),
            f"found {[hex(pc) for pc in found]}\nwant  {[hex(pc) for pc in recorded]}")


def require_stack(recorded, *arguments, host=native):
    listing = run(*host.runner(), host.folder / "unspool", "stack", "--json", *arguments)
    require_listing(recorded, listing)


def require_listing(recorded, listing):
    thread = json.loads(listing)["threads"][0]
    frames = [frame for frame in thread["frames"] if not frame.get("inlined")]
    require_frames([int(frame["pc"], 16) for frame in frames], recorded)
    require(thread["stop"] == "outermost frame", f"the walk stopped with '{thread['stop']}'")
    names = [frame.get("function") for frame in frames]
    require(names.count("descend") == 8 and "fault" in names, f"the names are {names}")


def snapshot(*flags, emulator=(), host=native):
    def check(build, folder):
        subject = build.compile(folder / "subject", "tests/arch/subject.c", *flags)
        recorded = numbers(run(*build.runner(*emulator), subject, "wait", cwd=folder).split())
        machine = struct.unpack_from(">H" if build.name == "s390x" else "<H", subject.read_bytes(), 18)[0]
        replayed = run(*build_tool(host, folder, "replay"), "snapshot", folder / "snapshot",
                       build.sysroot, machine)
        require_frames(numbers(replayed.split()), recorded[FRAMES_IN_HANDLER:])
        require(replayed.endswith("outermost frame\n"), replayed)

    return check


def snapshot_from(target):
    """Makes a check that a build reads another CPU's snapshot."""
    return lambda build, folder: snapshot(host=build)(target, folder)


def logs(build, folder):
    """Each host reads the other's log alike, and writes the same events in the same bytes."""
    tools = [build_tool(host, folder, "logs") for host in (build, native)]
    for number, writer in enumerate(tools):
        log = folder / f"{number}.eventlog"
        run(*writer, "trace", log)
        listings = {run(*tool, "list", log) for tool in tools}
        require(len(listings) == 1 and " 1 102030405060708 " in min(listings), "\n".join(listings))
        copies = {subprocess.check_output([*tool, "copy", log]) for tool in tools}
        require(len(copies) == 1, "the copies differ")


def addr2line(build, folder):
    """Holds the lines and the inlined calls of a C++ program to llvm-symbolizer's, on both hosts."""
    program = build.compile(folder / "shapes.so", "tests/symbol/shapes.cc", "-g", "-shared", "-fPIC",
                            compiler=f"{build.triplet}-g++")
    start, size = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", program)).groups()
    addresses = [hex(int(start, 16) + offset) for offset in range(0, int(size, 16), 4)]

    def places(*command):
        return re.findall(r"[^/\n]+:[1-9]\d*", run(*command, "-i", "-e", program, *addresses))

    theirs = places("llvm-symbolizer", "--output-style=GNU", "--functions=none")
    require(len(set(theirs)) > 10, f"LLVM knows too little: {theirs}")
    for host in native, build:
        require(places(*host.runner(), host.folder / "unspool", "addr2line") == theirs,
                f"on {host.name}, the lines differ from LLVM's")


def require_registers(build, folder, subject, core):
    ours = dict(line.split() for line in
                run(*build_tool(native, folder, "replay"), "registers", core,
                    build.sysroot).splitlines())
    listing = run("gdb-multiarch", "-nx", "-batch", "-ex", "info registers", subject, core)
    theirs = dict(re.findall(r"^(\w+) +(0x[0-9a-f]+)", listing, re.MULTILINE))
    shared = ours.keys() & theirs.keys()
    wrong = [name for name in shared if int(ours[name], 16) != int(theirs[name], 16)]
    require(len(shared) >= 9 and not wrong, f"{wrong} differ from gdb's:\n{ours}\n{theirs}")


def require_core(build, folder, host):
    """Returns the program and its core. qemu writes that itself, so the kernel's settings for cores
    do not matter."""
    subject = build.compile(folder / "subject", "tests/arch/subject.c")
    # qemu would otherwise reserve, and dump, megabytes of stack.
    emulator = build.runner("-s", "256K") or ["qemu-x86_64" if build is native else "qemu-i386", "-s", "256K"]
    trap = signal.SIGTRAP if build.name in ("aarch64", "ppc64le") else signal.SIGILL
    recorded = run("prlimit", "--core=unlimited:", *emulator, subject, cwd=folder, status=-trap)
    dumps = list(folder.glob("qemu_subject_*.core"))
    require(len(dumps) == 1, "qemu wrote no core")
    require_stack(numbers(recorded.split()), "--core", dumps[0], "--exe", subject,
                  "--sysroot", build.sysroot, host=host)
    return subject, dumps[0]


def core(build, folder):
    subject, dump = require_core(build, folder, native)
    require_registers(build, folder, subject, dump)
    if build.name == "s390x":
        listing = run(UNSPOOL, "stack", "--core", dump, "--exe", subject, "--sysroot", build.sysroot)
        require("#00: trap " in listing and "#01: finish " in listing, listing)


def core_from(target):
    """Makes a check that a build's own command reads another CPU's core."""
    return lambda build, folder: require_core(target, folder, build)


def attach(build, folder):
    subject = build.compile(folder / "subject", "tests/arch/subject.c")
    with subprocess.Popen([subject, "wait"], cwd=folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as child:
        lines = []
        while (line := child.stdout.readline()) not in ("ready\n", ""):
            lines.append(line)
        for host in native, build:
            require_stack(numbers(lines), child.pid, host=host)


def large_file(build, folder):
    """Moves a program's tables near the end of what ELF32 can address, in a sparse file."""
    subject = build.compile(folder / "subject", "tests/arch/subject.c", "-g")
    address = re.search(r"(\w+) t descend", run("nm", subject))[1]
    image = bytearray(subject.read_bytes())
    shift = 3 << 30
    (table,), (size, count) = struct.unpack_from("<I", image, 0x20), struct.unpack_from("<HH", image, 0x2E)
    for field in [0x20] + [table + size * index + 16 for index in range(1, count)]:
        struct.pack_into("<I", image, field, struct.unpack_from("<I", image, field)[0] + shift)
    large = folder / "large"
    with open(large, "wb") as out:
        out.write(image)
        out.seek(shift)
        out.write(image)
    try:
        ours = run(*build.runner(), build.folder / "unspool", "addr2line", "-fe", large, address)
    finally:
        large.unlink()
    theirs = run(f"{build.triplet}-addr2line", "-fe", subject, address)
    require(ours == theirs and ours.startswith("descend\n"), f"got {ours!r}, want {theirs!r}")
