"""Fails if a function, type, struct layout or constant differs from those in abi.txt.

`make update-abi` adds new ones to that file. It removes nothing: a released line may be changed
only by hand, along with the library's major version.
"""
import json
import re
import sys

from project import HEADERS, INCLUDE, SOURCE, finish, run

RECORD = SOURCE / "tests/structure/abi.txt"
# Layouts are worked out for both word sizes, by compilers that need not run what they build.
TARGETS = "x86_64-linux-gnu", "i686-linux-gnu"
PRELUDE = "#define UNSPOOL_NO_USDT\n" + "".join(f'#include "{header}"\n' for header in HEADERS)


def clang(target, text, *options):
    return run("clang", f"--target={target}", "-ffreestanding", f"-I{INCLUDE}", "-x", "c", *options,
               "-", input=text)


def declarations():
    """Yields a line for each part of the interface, and an expression for its value or None."""
    tree = json.loads(clang(TARGETS[0], PRELUDE, "-fsyntax-only", "-Xclang", "-ast-dump=json"))
    for node in tree["inner"]:
        name, kind, members = node.get("name", ""), node["kind"], node.get("inner", [])
        if kind == "EnumDecl":
            yield from ((f"constant {member['name']}", member["name"]) for member in members
                        if member.get("name", "").startswith("UNSPOOL_"))
        elif not name.startswith("unspool_"):
            continue
        elif kind == "RecordDecl":
            fields = [member for member in members if member["kind"] == "FieldDecl"]
            for field in fields:
                if not field["name"].startswith("reserved"):
                    yield (f"field {name}.{field['name']}: {field['type']['qualType']}",
                           f"__builtin_offsetof(struct {name}, {field['name']})")
            # A struct that starts with its own size may grow.
            if fields and fields[0]["name"] != "size":
                yield f"size {name}", f"sizeof(struct {name})"
        elif not re.match(r"(struct|enum) \w+$", node["type"]["qualType"]):
            label = {"FunctionDecl": "function", "VarDecl": "variable", "TypedefDecl": "type"}[kind]
            yield f"{label} {name}: {node['type']['qualType']}", None

    macros = clang(TARGETS[0], PRELUDE, "-E", "-dM")
    for name in re.findall(r"^#define (UNSPOOL_\w+) \(?(?:-?\d|U?INT\d|UNSPOOL_)", macros, re.M):
        if not name.startswith("UNSPOOL_VERSION_"):
            yield f"constant {name}", name


def evaluate(expressions, target):
    text = PRELUDE + "".join(f"const long long value{i} = (long long)({expression});\n"
                             for i, expression in enumerate(expressions))
    return re.findall(r"@value\d+ = .* i64 (-?\d+)", clang(target, text, "-S", "-emit-llvm", "-o-"))


def interface():
    parts = list(declarations())
    valued = [part for part in parts if part[1]]
    columns = [evaluate([expression for _, expression in valued], target) for target in TARGETS]
    return {line for line, expression in parts if not expression} | {
        f"{line} = {wide}" + (f" ({narrow} on i386)" if narrow != wide else "")
        for (line, _), wide, narrow in zip(valued, *columns, strict=True)}


recorded, present = set(RECORD.read_text().splitlines()), interface()
if sys.argv[1:] == ["--update"]:
    recorded |= present
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded)))
finish([*(f"changed or removed: {line}" for line in sorted(recorded - present)),
        *(f"new, so run `make update-abi`: {line}" for line in sorted(present - recorded))])
