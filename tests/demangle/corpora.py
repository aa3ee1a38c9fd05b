"""At least 99.9% of the symbols of large programs are demangled as c++filt does it."""
import shutil
import tempfile
from pathlib import Path

from comparison import HERE, differences, mangled_symbols
from project import finish, run

ALLOWED_SHARE = 0.001


def problems(folder):
    for program in "clang", "node":
        path = Path(shutil.which(program)).resolve()
        files = [path, *(word for word in run("ldd", path).split() if word.startswith("/"))]
        names = sorted({name for file in files for name in mangled_symbols(file, "--dynamic")})
        yield from differences(program, names, ALLOWED_SHARE)
    for prefix, options in ("_Z", []), ("_R", ["-Csymbol-mangling-version=v0"]):
        run("rustc", *options, HERE / "tour.rs", "-o", f"{folder}/tour")
        names = mangled_symbols(f"{folder}/tour", prefix=prefix)
        yield from differences(f"Rust's {prefix}", names, ALLOWED_SHARE, is_rust=True)


with tempfile.TemporaryDirectory() as scratch:
    finish(problems(scratch))
