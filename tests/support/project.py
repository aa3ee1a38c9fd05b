"""Facts about the source tree and the build, for tests of the project's structure."""
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

SOURCE = Path(os.environ["SRCDIR"]).resolve()
BUILD = Path(os.environ["BUILDDIR"]).resolve()
CC = shlex.split(os.environ.get("CC", "cc"))
INCLUDE = SOURCE / "include"
HEADERS = [INCLUDE / "unspool.h", *sorted(INCLUDE.glob("unspool/*.h"))]


def run(*command, **options):
    """Returns what a command prints. It must succeed."""
    return subprocess.run(list(map(str, command)), check=True, text=True, stdout=subprocess.PIPE,
                          **options).stdout


def make_variable(name, build=BUILD):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    return run("make", "-s", "-C", build, "-o", "Makefile", f"--eval=show: ; @echo $({name})",
               "show", env=environment).split()


def symbols(path, *options, weak=True):
    """The names that nm lists. Undefined weak ones may be left out."""
    lines = run("nm", "--format=posix", *options, path).splitlines()
    entries = [line.split() for line in lines if line and not line.endswith(":")]
    return {name for name, kind, *_ in entries if weak or kind != "w"}


def exports():
    """Maps each name that the public headers export to the last paragraph of its comment."""
    declaration = re.compile(
        r"/\*((?:(?!\*/).)*)\*/\nUNSPOOL_API [^;(]*?\b(unspool_\w+)(?:[(;]|\s+__attribute__)", re.S)
    return {name: " ".join(comment.split("\n *\n")[-1].replace("*", " ").split())
            for header in HEADERS for comment, name in declaration.findall(header.read_text())}


def documented_limits():
    """Maps the constant in each row of doc/limits.md to the bound that the row states."""
    units = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
    rows = re.findall(r"^\|[^|]*\| ([\d,]+) ?(\w*) \| `(\w+)` \|",
                      (SOURCE / "doc/limits.md").read_text(), re.M)
    return {name: int(number.replace(",", "")) * units[unit] for number, unit, name in rows}


def limit(name):
    """The bound that the manual states, for a test to build its input from."""
    return documented_limits()[name]


# Ends a refusal that has turned into a long computation. `make bench-limits` sets it to 1.
CPU_SECONDS = int(os.environ.get("LIMIT_CPU_SECONDS", 30))


def finish(problems):
    problems = list(problems)
    print(*problems, sep="\n")
    sys.exit(bool(problems))
