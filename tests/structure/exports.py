"""The libraries export what the headers declare and no more, need only libc, and can be opened by
dlopen and used in a signal handler."""
import re

from project import BUILD, exports, finish, run, symbols

SHARED = BUILD / ".libs/libunspool.so"
STATIC_TLS_LIMIT = 64


def problems():
    declared = {f"{name}@@UNSPOOL_1" for name in exports()} | {"UNSPOOL_1"}
    exported = symbols(SHARED, "--dynamic", "--defined-only")
    yield from (f"{name} is exported, but no header documents it" for name in exported - declared)
    yield from (f"{name} is declared, but not exported" for name in declared - exported)

    for name in symbols(BUILD / "static/libunspool.a", "--extern-only", "--defined-only"):
        if not name.startswith(("unspool_", "__x86.get_pc_thunk.", "_.stapsdt.base")):
            yield f"libunspool.a defines {name}"

    for path in SHARED, BUILD / "unspool":
        headers = run("readelf", "--wide", "--dynamic", "--program-headers", path)
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", headers):
            if not library.startswith(("libc.so", "ld-linux")):
                yield f"{path.name} needs {library}"
        if "BIND_NOW" not in headers:
            yield f"{path.name} binds lazily"
        if not re.search(r"GNU_STACK.* RW ", headers):
            yield f"{path.name} asks for an executable stack"
        for size in re.findall(r"^ *TLS(?: +\S+){4} +(\S+)", headers, re.M):
            if int(size, 16) >= STATIC_TLS_LIMIT:
                yield f"{path.name} has {int(size, 16)} bytes of TLS"


finish(problems())
