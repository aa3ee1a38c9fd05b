"""Each bound in doc/limits.md is the value of its constant and has a test, and no public one is
left out."""
import re

from project import HEADERS, SOURCE, finish

CODE = "".join(path.read_text() for path in [*HEADERS, *SOURCE.glob("src/**/*.[ch]")])
TESTS = "".join((SOURCE / "tests/limits" / name).read_text() for name in ("refusals.py", "library.c"))
# tests/symbol/damage.py passes these.
TESTS += """ SECTION_DECODED_SIZE_MAX DWARF_NESTING_MAX DWARF_ATTRIBUTES_MAX DWARF_REFERENCES_MAX
    DWARF_WORK_PER_BYTE_MAX"""
UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def value(name):
    """Works out an enumerator or a macro, which must have one definition."""
    texts = set(re.findall(rf"(?:#define {name} |\b{name} = )(.*?)(?:,|/\*|$)", CODE, re.M))
    assert len(texts) == 1, f"{name} has {len(texts)} definitions"
    text = texts.pop()
    text = re.sub(r"\b[A-Z][A-Z_]+\b", lambda word: str(value(word[0])), text.replace("UINT64_C", ""))
    return eval(text.replace("/", "//"), {"__builtins__": {}})


def problems():
    page = (SOURCE / "doc/limits.md").read_text()
    rows = re.findall(r"^\|[^|]*\| ([\d,]+) ?(\w*) \| `(\w+)` \|", page, re.M)
    for number, unit, name in rows:
        if int(number.replace(",", "")) * UNITS[unit] != value(name):
            yield f"{name} is {value(name)}, not {number} {unit}"
        if not re.search(rf"\b{name}\b", TESTS):
            yield f"no test in tests/limits names {name}"
    for name in set(re.findall(r"#define (UNSPOOL_\w*MAX\w*)", CODE)) - {row[2] for row in rows}:
        yield f"doc/limits.md does not list {name}"


finish(problems())
