"""Checks in which a program walks its own stack."""
import struct

from toolchain import SOURCE, Failure, require, run

HARNESS = ["tests/support/live.c", "tests/support/expect.c"]
QUICK = ("local/stacks", "arch/registers")
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def link(build, folder, test, *flags, compiler=None):
    program = folder / test.replace("/", "-")
    library = [] if "-lunspool" in flags else [build.folder / "static/libunspool.a"]
    return build.compile(program, f"tests/{test}.c", *HARNESS, *library, *flags, compiler=compiler)


def run_programs(build, folder, programs, emulator=()):
    """Runs them all, so that one failure does not hide the next."""
    failures = []
    for program in programs:
        try:
            run(*build.runner(*emulator), program, cwd=folder, env=build.environment())
        except Failure as failure:
            failures.append(str(failure))
    require(programs and not failures, "\n".join(failures))


def every_live_test(build, folder):
    run("make", "-s", "check-live-programs", cwd=build.folder)
    tests = run("make", "-s", "print-live-tests", cwd=build.folder).split()
    run_programs(build, folder, [build.folder / test for test in tests])


def live(*flags, tests=QUICK, compiler=None, emulator=(), edit=None):
    """Makes a check that builds some live tests in another way, and runs them."""

    def check(build, folder):
        programs = [link(build, folder, test, *flags, compiler=compiler) for test in tests]
        for program in programs if edit else ():
            edit(program)
        run_programs(build, folder, programs, emulator)

    return check


def script(name):
    """Makes a check of a shell test that compiles and runs programs of its own."""
    return lambda build, _: run("bash", SOURCE / "tests" / name, cwd=build.folder,
                                env=build.environment())


def shared(build, folder):
    libraries = build.folder / ".libs"
    live(f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lunspool")(build, folder)
    needed = run("readelf", "-d", libraries / "libunspool.so")
    others = [line for line in needed.splitlines()
              if "(NEEDED)" in line and "[libc.so" not in line and "[ld-" not in line]
    require(not others, f"the library needs more than libc: {others}")


def tracer(build, folder):
    drop_in, libraries = build.folder / "lib/unspool/compat", build.folder / "lib"
    live("-Iinclude/compat", f"-L{drop_in}", f"-Wl,-rpath,{drop_in}:{libraries}", "-lunwind-ptrace",
         "-lunwind-generic", "-lunwind", tests=["compat/tracer"])(build, folder)


def frame_pointers(*flags, compiler=None):
    def check(build, folder):
        bare = build.compile(folder / "bare.o", "-c", "tests/arch/bare.c", *NO_TABLES,
                             "-fno-omit-frame-pointer", *flags, compiler=compiler)
        # There, only a caller's own frame record can place its frame again.
        keep = ["-fno-omit-frame-pointer"] if build.name == "aarch64" else []
        live(bare, *keep, tests=["arch/frame_pointers"])(build, folder)

    return check


def remove_section_headers(program):
    image = bytearray(program.read_bytes())
    table, count = (0x28, 0x3C) if image[4] == 2 else (0x20, 0x30)
    struct.pack_into("<I", image, table, 0)
    struct.pack_into("<HH", image, count, 0, 0)
    program.write_bytes(image)


def guarded_pages(build, folder):
    """Turns BTI on for a copy of the library. Debian's start files have no landing pads, so it is
    linked without them, and without the constructor that looks for the LSE atomics."""
    exports = ("backtrace", "cursor_pc", "cursor_resume", "function_name", "stop_text")
    library = build.compile(
        folder / "libunspool.so", "-shared", "-nostartfiles", "-Wl,-z,force-bti,-z,now",
        "-Wl,--defsym=__dso_handle=0", "-fPIC", "tests/arch/aarch64/no_lse.c",
        *(f"-Wl,-u,unspool_{name}" for name in exports), build.folder / "static/libunspool.a")
    require("BTI" in run("readelf", "-n", library), "the linker left BTI off")
    live(f"-L{folder}", f"-Wl,-rpath,{folder}", "-lunspool", tests=["arch/registers"])(build, folder)


def marks(features):
    """Makes a check that no object, our assembly above all, costs a program its protection."""

    def check(build, _):
        members = run("readelf", "-n", build.folder / "static/libunspool.a").split("File: ")[1:]
        unmarked = [member.split()[0] for member in members if features not in member]
        require(members and not unmarked, f"not marked '{features}': {unmarked}")

    return check
