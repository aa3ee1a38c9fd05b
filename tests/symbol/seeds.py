"""Writes seeds for the fuzzers `dwarf` and `symbolizer`. usage: seeds.py DWARF-FOLDER ELF-FOLDER"""
import os
import struct
import sys
import tempfile
from pathlib import Path

from oracle import code_addresses, run

HERE = Path(__file__).resolve().parent
SECTIONS = "info abbrev addr aranges cu_index line line_str ranges rnglists str str_offsets".split()
BUILDS = ["gcc -g", "gcc -gdwarf-2", "gcc -gdwarf-4 -gdwarf64", "gcc -g -flto", "gcc -g -gz",
          "gcc -g -gsplit-dwarf", "gcc -m32 -g", "gcc -s", "clang -g -ffunction-sections"]


def section(path, name):
    Path("section").write_bytes(b"")
    run("objcopy", "--dump-section", f".debug_{name}=section", path, "unused")
    return Path("section").read_bytes()


dwarf_folder, elf_folder = (Path(word).resolve() for word in sys.argv[1:])
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    for number, command in enumerate(BUILDS):
        run(*command.split(), "-O2", "-fPIC", "-fno-exceptions", "-shared", "-nostdlib",
            "-Wl,-z,noseparate-code", HERE / "shapes.cc", HERE / "plain.c", "-o", "seed")
        parts = [section("seed", name) for name in SECTIONS]
        (elf_folder / str(number)).write_bytes(Path("seed").read_bytes())
        (dwarf_folder / str(number)).write_bytes(
            b"".join(struct.pack("<H", len(part)) + part for part in parts)
            + b"".join(struct.pack("<H", address) for address in code_addresses("seed", 24)))
    run("gcc", "-O2", "-g", "-c", HERE / "plain.c", "-o", elf_folder / "object")
