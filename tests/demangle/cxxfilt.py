"""Names equal c++filt's on libstdc++ and on a tour of the grammar, from both compilers. Those that
c++filt 2.40 cannot read or spells wrongly are in spellings.txt, with others from Rust."""
import tempfile

from comparison import HERE, differences, mangled_symbols, ours
from project import finish, run


def read_by_cxxfilt(names):
    """A new compiler may mangle in ways that the c++filt beside it leaves as they are."""
    return sorted(set(names) - set(run("c++filt", input="\n".join(names)).splitlines()))


def problems(folder):
    library = run("g++", "-print-file-name=libstdc++.so").strip()
    yield from differences("libstdc++", read_by_cxxfilt(mangled_symbols(library, "--dynamic")))
    for compiler in "g++", "clang++":
        run(compiler, "-std=c++20", "-w", "-c", HERE / "tour.cpp", "-o", f"{folder}/tour.o")
        yield from differences(compiler, read_by_cxxfilt(mangled_symbols(f"{folder}/tour.o")))

    rows = [line.split("\t") for line in (HERE / "spellings.txt").read_text("utf-8").splitlines()]
    for (name, expected), actual in zip(rows, ours([name for name, _ in rows]), strict=True):
        if actual != expected:
            yield f"{name} is {actual}, not {expected}"


with tempfile.TemporaryDirectory() as scratch:
    finish(problems(scratch))
