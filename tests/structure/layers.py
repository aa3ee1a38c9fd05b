"""Each folder includes and calls only those before it, the command uses only the public API and
the lowest layers, no circle of includes joins two folders, each local.mk lists its own files, and
nothing in src/ asks which CPU it is compiled for."""
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from project import BUILD, SOURCE, finish, make_variable, symbols

LAYERS = re.findall(r"^include (?:src/|(?=arch/))(\w+)/local.mk", (SOURCE / "Makefile.am").read_text(), re.M)
CPU_MACRO = re.compile(r"\b__(x86_64|amd64|i386|aarch64|arm|thumb|riscv|powerpc|s390|ARM_|AVX|SSE|I?LP\d\d)\w*")


def layer_of(path):
    """An architecture's share of the drop-in belongs to that layer."""
    if path.parts[0] == "arch":
        return "compat" if "compat" in str(path) else "arch"
    return path.parts[1]


def may_use(user, used):
    if user == "cli":
        return used in ("cli", "preload", "base", "os", "compress", "elf")
    return LAYERS.index(used) <= LAYERS.index(user)


def source_problems():
    files = [path for top in ("arch", "src") for path in (SOURCE / top).rglob("*.[chS]")]
    assert len(files) > 50
    for path in files:
        name, text = path.relative_to(SOURCE), path.read_text()
        for used in re.findall(r'^#\s*include "(?:\.\./)*(\w+)[/.]', text, re.M):
            used = "arch" if used == "host" else used
            if used in LAYERS and not may_use(layer_of(name), used):
                yield f"{name} includes a header of {used}"
        if name.parts[0] == "src" and (macro := CPU_MACRO.search(text)):
            yield f"{name} tests {macro[0]}; that belongs in arch/"


def circle_problems():
    """The layers order the top folders. This holds their subfolders too."""
    uses = defaultdict(set)
    for path in (SOURCE / "src").rglob("*.[ch]"):
        folder = path.parent.relative_to(SOURCE / "src")
        uses[folder] |= {Path(name).parent for name in re.findall(r'^#include "(.*)"', path.read_text(), re.M)
                         if (SOURCE / "src" / name).exists()} - {folder}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as circle:
        yield "a circle of includes joins " + ", ".join(map(str, circle.args[1][1:]))


def fragment_problems():
    for path in (SOURCE / "src").glob("*/**/*.[ch]"):
        name, fragment = path.relative_to(SOURCE), path.with_name("local.mk")
        if not fragment.exists() or str(name) not in fragment.read_text().split():
            yield f"{name} is not listed in the local.mk beside it"


def link_problems():
    objects = [Path(name) for name in make_variable("libinternal_la_OBJECTS")]
    files = {name: BUILD / name.parent / ".libs" / f"{name.stem}.o" for name in objects}
    # A build without shared libraries keeps its objects beside the .lo files.
    files = {name: file if file.exists() else BUILD / name.with_suffix(".o")
             for name, file in files.items()}
    home = {symbol: layer_of(name) for name, file in files.items()
            for symbol in symbols(file, "--extern-only", "--defined-only")}
    files.update((Path(name), BUILD / name) for name in make_variable("unspool_OBJECTS"))

    for name, file in files.items():
        # The entry stubs exist to capture registers for the local space.
        user = "local" if name.stem.endswith("entry") and name.parts[0] == "arch" else layer_of(name)
        for symbol in sorted(symbols(file, "--undefined-only") & home.keys()):
            if not may_use(user, home[symbol]) and not (user == "cli" and "unspool_" in symbol):
                yield f"{name} uses {symbol}, which is in {home[symbol]}"


finish([*source_problems(), *circle_problems(), *fragment_problems(), *link_problems()])
