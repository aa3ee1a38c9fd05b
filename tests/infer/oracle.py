"""Holds inferred rows to the real CFI of libraries, and the decoders to objdump.

Usage: oracle.py [--sweep]

The test reads every 40th instruction of the host's libc and libstdc++, and all of a library that Clang builds.
The sweep reads every instruction of those and of libstdc++, for each CPU, and prints the table in
doc/inference.md. On x86, stepper.c shows where libc's CFI is itself wrong. The sweep also decodes libcrypto and ffmpeg's libraries.
"""
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from project import BUILD, SOURCE, finish

TRIPLETS = {"x86_64": "x86_64-linux-gnu", "i386": "i686-linux-gnu", "aarch64": "aarch64-linux-gnu",
            "riscv64": "riscv64-linux-gnu", "arm": "arm-linux-gnueabihf",
            "ppc64le": "powerpc64le-linux-gnu", "s390x": "s390x-linux-gnu"}
HOST = os.environ["HOST_ARCH"]
# Before version 15, Clang describes no epilogue for these.
NO_EPILOGUE_CFI = ("aarch64", "riscv64", "arm", "ppc64le", "s390x")
DECODED_ONLY = "libcrypto.so.3", "libavcodec.so.59", "libavfilter.so.8", "libswscale.so.6", "libdav1d.so.6"


def tool(cpu, name):
    return name if cpu == HOST else f"{TRIPLETS[cpu]}-{name}"


def find_library(cpu, name):
    return subprocess.check_output([tool(cpu, "gcc"), f"-print-file-name={name}"], text=True).strip()


def build_library(cpu, compiler, output, folders):
    sources = [path for folder in folders for path in sorted((SOURCE / "src" / folder).glob("*.c"))]
    includes = [f"-I{SOURCE / folder}" for folder in ("include", "src", "arch", f"arch/{cpu}")]
    subprocess.run([*compiler, "-O2", "-g1", "-w", "-fPIC", "-shared", "-D_GNU_SOURCE", *includes,
                    *sources, "-o", output], check=True)
    return output


def step_libc(cpu, folder, calls):
    """Returns a file of the true frames in libc, if that can be single-stepped."""
    if cpu not in ("x86_64", "i386"):
        return os.devnull
    program, steps = folder / "stepper", folder / "steps"
    subprocess.run([tool(cpu, "gcc"), "-O1", "-D_GNU_SOURCE", "-Wl,-z,now",
                    SOURCE / "tests/infer/stepper.c", "-o", program],
                   check=True)
    libraries = Path(find_library(cpu, "libc.so.6")).parent
    loader = next(libraries.glob("ld-linux*.so.2"))
    steps.write_bytes(subprocess.check_output([loader, "--library-path", libraries, program, str(calls)]))
    return steps


def measure(cpu, path, stride, steps=os.devnull):
    with subprocess.Popen([tool(cpu, "objdump"), "--disassemble", "--wide", path],
                          stdout=subprocess.PIPE) as listing:
        return json.loads(subprocess.check_output([BUILD / "tests/infer/oracle", path, str(stride), steps],
                                                  stdin=listing.stdout))


def shares(counts):
    """Returns percentages, in which a row that only has another base counts as equal."""
    total = sum(counts.values())
    result = Counter({name: 100 * count / total for name, count in counts.items()})
    result["equal"] += result.pop("other_base")
    return total, result


def test(folder):
    clang = build_library(HOST, ["clang"], folder / "clang.so", ["cfi"])
    where = "returns" if HOST in NO_EPILOGUE_CFI else "instructions"
    for path, stride, kind, steps in (
            (find_library(HOST, "libc.so.6"), 40, "instructions", step_libc(HOST, folder, 1)),
            (find_library(HOST, "libstdc++.so.6"), 40, "instructions", os.devnull),
            (clang, 1, where, os.devnull)):
        counts = measure(HOST, path, stride, steps)
        total, share = shares(counts[kind])
        print(path, total, dict(share))
        # The sweep gives the exact figures. A sample of this size has room for chance.
        if total < 100 or share["equal"] < 99 or share["different"] > 0.2:
            yield f"{path}: {share['equal']:.2f}% are equal and {share['different']:.2f}% different"
        if counts["steps"]["different"]:
            yield f"{path}: {counts['steps']['different']} rows differ from what single-stepping shows"
        if HOST in ("x86_64", "i386") and counts["misdecoded"]:
            yield f"{path}: {counts['misdecoded']} lengths differ from objdump's"


def print_row(cpu, name, path, kind, steps=os.devnull):
    counts = measure(cpu, path, 1, steps)
    total, share = shares(counts[kind])
    print(f"| {cpu} | {name}{', at calls' if kind == 'returns' else ''} | {total:,} |",
          *(f"{share[outcome]:.3f} |" for outcome in ("equal", "absent", "different")), flush=True)
    if counts["refuted_functions"]:
        print(f"Left out for wrong CFI: {counts['refuted_instructions']:,} instructions in",
              f"{counts['refuted_functions']} functions. Against their steps: {counts['steps']}")


def sweep(folder):
    folders = ["compress", "dwarf", "cfi", "elf"]
    for cpu, triplet in TRIPLETS.items():
        # ARM's libraries have only EXIDX, so GCC builds one that has .debug_frame.
        for name in "libc", "libstdc++":
            print_row(cpu, name, find_library(cpu, f"{name}.so.6"),
                      "returns" if cpu == "arm" else "instructions",
                      step_libc(cpu, folder, 48) if name == "libc" else os.devnull)
        if cpu == "arm":
            print_row(cpu, "GCC", build_library(cpu, [tool(cpu, "gcc")], folder / "gcc.so", folders),
                      "instructions")
        clang = build_library(cpu, ["clang", f"--target={triplet}"], folder / "clang.so", folders)
        print_row(cpu, "Clang", clang, "returns" if cpu in NO_EPILOGUE_CFI else "instructions")
    for name in DECODED_ONLY:
        counts = measure(HOST, find_library(HOST, name), 0)
        print(f"{name}: {counts['misdecoded']} of {counts['decoded']:,} lengths differ", flush=True)


with tempfile.TemporaryDirectory() as scratch:
    if sys.argv[1:] == ["--sweep"]:
        sweep(Path(scratch))
    else:
        finish(list(test(Path(scratch))))
