"""Holds `unspool cfi` to `readelf -wF`, row by row.

Usage: readelf.py [FILE|FOLDER...]

With no argument it takes libc, libstdc++, libcrypto, python3 and an object file. A folder stands for
every ELF file under it in the same file system: `readelf.py /usr /opt` sweeps a machine. A file for a machine
that has no port must be refused.

readelf takes DW_CFA_restore in a CIE, which GNU as writes, to do nothing, and then shows a register
as saved after it has been popped. libgcc drops the rule, and so do we. Under such a CIE the restored
registers are not compared, and the summary counts those rows.
"""
import os
import re
import stat
import subprocess
import sys
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import zip_longest
from multiprocessing import Pool

UNSPOOL = os.environ.get("UNSPOOL", "build/unspool")
ENTRY = re.compile(r"(\w+) \w+ \w+ (?:CIE|FDE cie=(\w+) pc=(\w+)\.\.(\w+))")
RESTORE = re.compile(r"  DW_CFA_restore(?:_extended)?: r\d+ \((\w+)\)")
# Each supported machine, with its ELF class and byte order. x32 is machine 62 in class 1, and has no port.
SUPPORTED = {(3, 1, "little"), (21, 2, "little"), (22, 2, "big"), (40, 1, "little"), (62, 2, "little"),
             (183, 2, "little"), (243, 2, "little")}
NO_ROW = None, None


def output_lines(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          encoding="latin-1") as child:
        yield from child.stdout


def normal(rules):
    """readelf prints "u" both for a lost register and for one that has no rule yet."""
    return " ".join(sorted(f"{name}={rule}" for name, rule in rules if rule != "u"))


@lru_cache(maxsize=1 << 16)
def readelf_rules(heading, text):
    # A register rule reads "r3 (rbx)".
    return normal(zip(["cfa", *heading.split()[2:]], re.sub(r" \(\w+\)", "", text).split()))


@lru_cache(maxsize=1 << 16)
def unspool_rules(text):
    return normal(rule.split("=") for rule in text.split())


def readelf_entries(path):
    """Yields (offset, CIE offset or None, start, end, [(location, rules)]) for each entry."""
    entry = heading = None
    for line in output_lines("readelf", "--wide", "--debug-dump=no-follow-links,frames-interp", path):
        if entry and line == "\n":
            yield entry
            entry = heading = None
        elif heading:
            location, _, text = line.partition(" ")
            entry[4].append((int(location, 16), readelf_rules(heading, text)))
        elif entry:
            heading = line if line.startswith("   LOC") else None
        elif match := ENTRY.match(line):
            entry = *(field and int(field, 16) for field in match.groups()), []
    if entry:
        yield entry


def readelf_rows(path):
    """Yields each row, with the offset of its CIE."""
    initial = {}
    for offset, cie, start, end, rows in readelf_entries(path):
        if cie is None:
            initial[offset] = rows[-1][1] if rows else ""
            continue
        # readelf prints no row for an FDE that adds nothing to its CIE.
        rows = rows or [(start, initial[cie])]
        for (location, rules), (following, _) in zip(rows, [*rows[1:], (end, None)]):
            yield (location, following, rules), cie


@lru_cache(maxsize=1)
def restored_in_cies(path):
    """Returns the names of the registers that each CIE restores, by its offset."""
    names, cie = defaultdict(set), None
    for line in output_lines("readelf", "--wide", "--debug-dump=no-follow-links,frames", path):
        if entry := ENTRY.match(line):
            cie = None if entry[2] else int(entry[1], 16)
        elif cie is not None and (restore := RESTORE.match(line)):
            names[cie].add(restore[1])
    return names


def without(names, row):
    return *row[:2], [rule for rule in row[2].split() if rule.split("=")[0] not in names]


def unspool_rows(path):
    for line in output_lines(UNSPOOL, "cfi", path):
        start, end, text = line.split(" ", 2)
        yield int(start, 16), int(end, 16), unspool_rules(text)


def show(row):
    return "{:x} {:x} {}".format(*row) if row and row != NO_ROW else "no row"


def elf_header(path):
    """Returns None unless it is a readable ELF file."""
    if not stat.S_ISREG(os.lstat(path).st_mode) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        header = file.read(20)
    return header if len(header) == 20 and header.startswith(b"\x7fELF") else None


def compare(path):
    """Returns counts for the summary, and the first difference or None."""
    header = elf_header(path)
    order = "big" if header[5] == 2 else "little"
    if (int.from_bytes(header[18:], order), header[4], order) not in SUPPORTED:
        status = subprocess.run([UNSPOOL, "cfi", path], capture_output=True).returncode
        return Counter(refused=1), None if status == 1 else f"{path}: not refused"
    equal = excused = 0
    for ours, (theirs, cie) in zip_longest(unspool_rows(path), readelf_rows(path), fillvalue=NO_ROW):
        if ours != theirs:
            restored = restored_in_cies(path)[cie]
            if NO_ROW in (ours, (theirs, cie)) or without(restored, ours) != without(restored, theirs):
                return Counter(), f"{path}: row {equal}\n  unspool: {show(ours)}\n  readelf: {show(theirs)}"
            excused += 1
        equal += 1
    return Counter(files=1, rows=equal, excused=excused), None


def elf_files(folder):
    device = os.stat(folder).st_dev
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if os.lstat(f"{parent}/{name}").st_dev == device]
        yield from filter(elf_header, (os.path.join(parent, name) for name in names))


def default_files():
    for name in ("libc.so.6", "libstdc++.so.6", "libcrypto.so.3", "crt1.o"):
        yield subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
    yield sys.executable


def main(arguments):
    total = Counter()
    with Pool(len(os.sched_getaffinity(0))) as pool:
        for argument in map(os.path.realpath, arguments or default_files()):
            swept = os.path.isdir(argument)
            paths = elf_files(argument) if swept else [argument]
            for counts, difference in pool.imap_unordered(compare, paths):
                if not counts["rows"] and not swept:
                    difference = difference or f"{argument}: no rows"
                if difference:
                    print(difference, flush=True)
                total += counts + Counter(differences=bool(difference))
    print(f"{total['rows']:,} equal rows in {total['files']:,} files; {total['refused']:,} files "
          f"for other machines were refused; {total['differences']:,} files differ")
    if total["excused"]:
        print(f"{total['excused']:,} of those rows are equal but for registers that a CIE restores")
    return total["differences"] > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
