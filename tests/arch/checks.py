"""The matrix: each build of the library, and the checks that it must pass."""
from collections import namedtuple

from kernel import ON_A_KERNEL
from local import (NO_TABLES, every_live_test, frame_pointers, guarded_pages, live, marks,
                   remove_section_headers, script, shared, tracer)
from remote import (addr2line, attach, cfi, core, core_from, large_file, logs, snapshot,
                    snapshot_from)
from toolchain import (aarch64, arm, clang, clang_lto, gcc_lto, i386, musl, native, ppc64le, riscv64,
                       s390x)

Check = namedtuple("Check", "name build run")

SVE = "-march=armv8.2-a+sve"
B_KEY = "-mbranch-protection=pac-ret+leaf+b-key"
EXTENSIONS = ["arch/aarch64/extensions"]
NAMELESS = ["arch/registers", "local/cursor"]
NO_PLUGINS = ["local/stacks", "local/cursor", "local/corruption", "local/caches"]


def clang_for(build):
    return f"clang --target={build.triplet}"


def each_cpu(build):
    return {
        "live": every_live_test,
        "shared": shared,
        "static": live("-static"),
        "clang-program": live(compiler=clang_for(build)),
        "frame-pointers": frame_pointers(*(["-marm"] if build is arm else [])),
        "frame-pointers-clang": frame_pointers(compiler=clang_for(build)),
        "snapshot": snapshot(),
        "cfi": cfi,
    }


def with_back_chain(build, *flags):
    """Only what can differ by CPU. The exceptions cover the shared library and Clang's code."""
    return {
        "live": every_live_test,
        "static": live("-static", tests=["arch/registers"]),
        "back-chain": frame_pointers(*flags),
        "exceptions": script("eh/exceptions.sh"),
        "snapshot": snapshot(),
        "cfi": cfi,
        "addr2line": addr2line,
        "core": core,
    }


TABLE = {
    aarch64: each_cpu(aarch64) | ON_A_KERNEL | {
        "a-key-and-sve": live(SVE, tests=EXTENSIONS, emulator=["-cpu", "max"]),
        "b-key-and-sve": live(SVE, B_KEY, tests=EXTENSIONS, emulator=["-cpu", "max"]),
        "frame-records": live(tests=["arch/aarch64/records"]),
        "armv8.0": live(emulator=["-cpu", "cortex-a53"]),
        "pages-16k": live("-static", tests=NO_PLUGINS, emulator=["-cpu", "cortex-a53", "-p", "16384"]),
        "pages-64k": live("-static", tests=NO_PLUGINS, emulator=["-cpu", "cortex-a53", "-p", "65536"]),
        "exceptions": script("eh/exceptions.sh"),
        "example-runtime": script("jit/example.sh"),
        "bti": guarded_pages,
        "marks": marks("BTI, PAC"),
        "snapshot-b-key-and-sve": snapshot(SVE, B_KEY, emulator=["-cpu", "max"]),
        "core": core,
        "core-from-arm": core_from(arm),
    },
    riscv64: each_cpu(riscv64) | {
        "exceptions": script("eh/exceptions.sh"),
        "vectors": live("-Wl,--wrap=getauxval", tests=["arch/riscv64/vectors"],
                        emulator=["-cpu", "rv64,v=true,vext_spec=v1.0,vlen=256"]),
        "save-restore": live("-msave-restore"),
    },
    ppc64le: with_back_chain(ppc64le) | {
        "untracked": live(tests=["arch/ppc64le/untracked"]),
    },
    s390x: with_back_chain(s390x, "-mbackchain") | {
        "late-faults": live(tests=["arch/s390x/late_faults"]),
        "packed-stack": live("-mpacked-stack", tests=["local/stacks"]),
        "core-from-x86_64": core_from(native),
        "snapshot-from-x86_64": snapshot_from(native),
        "logs": logs,
    },
    arm: each_cpu(arm) | ON_A_KERNEL | {
        "arm-code": live("-marm"),
        "debug-frame": live("-g", *NO_TABLES),
        "apcs-frames": live("-marm", "-mapcs-frame", "-fno-omit-frame-pointer", tests=["local/stacks"]),
        "frame-pointers-clang-thumb": frame_pointers("-mthumb", compiler=clang_for(arm)),
        "frame-pointers-apcs": frame_pointers("-marm", "-mapcs-frame"),
        "core": core,
        "core-from-aarch64": core_from(aarch64),
        "large-file": large_file,
    },
    i386: each_cpu(i386) | {
        # With four registers pinned, clang has too few left to keep them in place.
        "clang-program": live(compiler=clang_for(i386), tests=["local/stacks"]),
        "no-section-headers": live(tests=NAMELESS, edit=remove_section_headers),
        "exceptions": script("eh/exceptions.sh"),
        "marks": marks("IBT, SHSTK"),
        "core": core,
        "core-from-aarch64": core_from(aarch64),
        "attach": attach,
        "drop-in-tracer": tracer,
        "large-file": large_file,
    },
    musl: {
        "live": every_live_test,
        "shared": shared,
        "static": live("-static", tests=NO_PLUGINS),
    },
    gcc_lto: {"live": live(), "shared": shared},
    clang_lto: {"live": live(), "shared": shared},
    clang: {"live": live(tests=NO_PLUGINS), "shared": shared},
    native: {
        "registers": live(tests=["arch/registers"]),
        "frame-pointers": frame_pointers(),
        "static": live("-static", tests=NO_PLUGINS),
        "static-pie": live("-static-pie", tests=NO_PLUGINS),
        "no-pie": live("-fno-pie", "-no-pie"),
        "no-section-headers": live(tests=NAMELESS, edit=remove_section_headers),
        "static-no-section-headers": live("-static", tests=NAMELESS, edit=remove_section_headers),
        "snapshot": snapshot(),
    },
}

CHECKS = [Check(f"{build.name}/{name}", build, run)
          for build, checks in TABLE.items() for name, run in checks.items()]
