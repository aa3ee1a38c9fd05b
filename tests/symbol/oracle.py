"""Holds `unspool addr2line` against llvm-symbolizer and eu-addr2line.

Run as `oracle.py UNSPOOL FILE [COUNT]` to compare any file.
"""
import os
import random
import re
import subprocess
import sys

ADDRESS = re.compile(r"0x[0-9a-f]+")
PLACE = re.compile(r"(.*?):(\d+|\?)(:\d+)?( \(discriminator \d+\))?")


def run(*command, text="", check=True, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, input=text, text=True, capture_output=True, check=check, **options)


def code_addresses(path, count):
    """Seeded addresses in .text: all of them, if there are no more than `count`."""
    line = next(line for line in run("readelf", "-SW", path).stdout.splitlines() if " .text " in line)
    start, _, size = (int(field, 16) for field in line.split("]")[1].split()[2:5])
    return random.Random(1).sample(range(start, start + size), min(count, size))


def chains(command, addresses, check=True):
    """Runs a tool with -a -f -i. Gives a list of (function, file, line) for each address."""
    result = run(*command, text="".join(f"{address:#x}\n" for address in addresses), check=check)
    lines, answers = iter(result.stdout.splitlines()), []
    for line in lines:
        if ADDRESS.fullmatch(line):
            answers.append([])
        elif line:
            file, number = PLACE.fullmatch(next(lines)).group(1, 2)
            function = line.split(" inlined at ")[0]
            answers[-1].append((function, file, 0 if number == "?" else int(number)))
    assert len(answers) == len(addresses), command
    return answers, result.stderr


def ours(unspool, path, addresses):
    return chains([unspool, "addr2line", "-afi", "-e", path], addresses)


def llvm(path, addresses, version=14):
    command = [f"llvm-symbolizer-{version}", "--output-style=GNU", "--no-demangle", "-a", "-f", "-i"]
    return chains([*command, f"--obj={path}"], addresses)[0]


def elfutils(path, addresses):
    """Its exit status says only whether it knew the last address."""
    return chains(["eu-addr2line", "-a", "-f", "-i", "-A", "-e", path], addresses, check=False)[0]


def places(chain):
    return [frame[1:] for frame in chain]


def functions(chain):
    return [frame[0] for frame in chain]


def compare(unspool, path, count):
    """Returns our differences from LLVM wherever elfutils agrees with it, in places or in
    functions, and how many chains have inlined calls. elfutils is slow, so it is asked only where
    we differ from LLVM, and once for each dispute over the name of a physical function."""
    addresses = code_addresses(path, count)
    answers, warnings = ours(unspool, path, addresses)
    assert not warnings, warnings
    disputed = {}
    for address, mine, first in zip(addresses, answers, llvm(path, addresses)):
        if (places(mine), functions(mine)[:-1]) != (places(first), functions(first)[:-1]):
            disputed[address] = address, mine, first
        elif mine != first:
            disputed[mine[-1][0], first[-1][0], len(mine) > 1] = address, mine, first
    disputed = list(disputed.values())
    verdicts = elfutils(path, [address for address, _, _ in disputed])
    differences = [
        f"{address:#x}: {mine}, not {first}"
        for (address, mine, first), second in zip(disputed, verdicts)
        if any(view(first) == view(second) != view(mine) for view in (places, functions))
    ]
    return differences, sum(len(chain) > 1 for chain in answers)


if __name__ == "__main__":
    os.environ.pop("DEBUGINFOD_URLS", None)
    found, inlined = compare(sys.argv[1], sys.argv[2], int((sys.argv[3:] or [10000])[0]))
    print(*found[:20], f"{len(found)} differences; {inlined} chains have inlined calls", sep="\n")
    sys.exit(bool(found))
