"""Holds `unspool cfi` to `readelf -wF`, row by row.

Usage: readelf.py [FILE|FOLDER...]

With no argument it takes libc, libstdc++, libcrypto, python3 and an object file. A folder stands for
every executable, shared library and object file under it: `readelf.py /usr` sweeps a machine.
"""
import os
import re
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

UNSPOOL = os.environ.get("UNSPOOL", "build/unspool")
ENTRY = re.compile(r"(\w+) \w+ \w+ (?:CIE|FDE cie=(\w+) pc=(\w+)\.\.(\w+))")
ROW = re.compile(r"[0-9a-f]{8,16} ")
# Each supported machine, with its ELF class. x32 is machine 62 in class 1, and has no port.
SUPPORTED = {(3, 1), (40, 1), (62, 2), (183, 2), (243, 2)}


def readelf_entries(path):
    """Yields (offset, CIE offset or None, start, end, [(location, rules)]) for each entry."""
    command = ["readelf", "--wide", "--debug-dump=no-follow-links,frames-interp", path]
    text = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    # A register rule reads "r3 (rbx)".
    for block in re.sub(r" \(\w+\)", "", text).split("\n\n"):
        lines = block.strip("\n").split("\n")
        entry = ENTRY.match(lines[0])
        if not entry:
            continue
        names = ["cfa", *lines[1].split()[2:]] if len(lines) > 1 else []
        rows = [(int(fields[0], 16), dict(zip(names, fields[1:])))
                for fields in map(str.split, filter(ROW.match, lines[2:]))]
        yield *(field and int(field, 16) for field in entry.groups()), rows


def normal(start, end, rules):
    """readelf prints "u" both for a lost register and for one that has no rule yet."""
    kept = sorted(f"{name}={rule}" for name, rule in rules if rule != "u")
    return f"{start:x} {end:x} {' '.join(kept)}"


def readelf_rows(path):
    initial = {}
    for offset, cie, start, end, rows in readelf_entries(path):
        if cie is None:
            initial[offset] = rows[-1][1] if rows else {}
            continue
        # readelf prints no row for an FDE that adds nothing to its CIE.
        rows = rows or [(start, initial[cie])]
        for (location, rules), (following, _) in zip(rows, [*rows[1:], (end, None)]):
            yield normal(location, following, rules.items())


def unspool_rows(path):
    result = subprocess.run([UNSPOOL, "cfi", path], capture_output=True, text=True)
    for start, end, *rules in map(str.split, result.stdout.splitlines()):
        yield normal(int(start, 16), int(end, 16), (rule.split("=") for rule in rules))


def compare(path):
    """Returns the number of equal rows, and the first difference or None."""
    count = 0
    for ours, theirs in zip_longest(unspool_rows(path), readelf_rows(path)):
        if ours != theirs:
            return count, f"{path}: row {count}\n  unspool: {ours}\n  readelf: {theirs}"
        count += 1
    return count, None


def is_supported_elf(path):
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        header = file.read(20).ljust(20)
    kind, machine = (int.from_bytes(header[at:at + 2], "little") for at in (16, 18))
    return header[:4] == b"\x7fELF" and kind in (1, 2, 3) and (machine, header[4]) in SUPPORTED


def default_files():
    for name in ("libc.so.6", "libstdc++.so.6", "libcrypto.so.3", "crt1.o"):
        yield subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
    yield sys.executable


def main(arguments):
    files = rows = failures = 0
    for argument in map(Path, arguments or default_files()):
        swept = argument.is_dir()
        for path in filter(is_supported_elf, argument.rglob("*")) if swept else [argument]:
            count, difference = compare(path)
            if not count and not swept:
                difference = difference or f"{path}: no rows"
            if difference:
                print(difference, flush=True)
            files, rows, failures = files + 1, rows + count, failures + bool(difference)
    print(f"{rows} equal rows in {files} files; {failures} files differ")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
