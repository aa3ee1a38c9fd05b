"""Each bound in doc/limits.md is the value of its constant, some test computes with it, and no public
one is left out."""
import ast
import re

from project import HEADERS, SOURCE, documented_limits, finish

CODE = "".join(path.read_text() for path in [*HEADERS, *SOURCE.glob("src/**/*.[ch]")])


def value(name):
    """Works out an enumerator or a macro, which must have one definition."""
    texts = set(re.findall(rf"(?:#define {name} |\b{name} = )(.*?)(?:,|/\*|$)", CODE, re.M))
    assert len(texts) == 1, f"{name} has {len(texts)} definitions"
    text = texts.pop()
    text = re.sub(r"\b[A-Z][A-Z_]+\b", lambda word: str(value(word[0])), text.replace("UINT64_C", ""))
    return eval(text.replace("/", "//"), {"__builtins__": {}})


def limits_used_by(path):
    """A script asks for a bound by limit("NAME"). C may also use the constant itself. A name in a
    comment, a docstring or any other string counts for nothing."""
    text = path.read_text()
    if path.suffix == ".py":
        return {call.args[0].value for call in ast.walk(ast.parse(text))
                if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "limit"
                and call.args and isinstance(call.args[0], ast.Constant)}
    tokens = re.findall(r'/\*.*?\*/|//[^\n]*|\blimit\("(\w+)"\)|"(?:\\.|[^"\\\n])*"|(\w+)', text, re.S)
    return {asked or word for asked, word in tokens}


def problems():
    tests = [path for path in SOURCE.glob("tests/*/**/*") if path.suffix in (".py", ".c", ".cc")
             and path.parent.name not in ("bench", "fuzz")]
    used = set().union(*map(limits_used_by, tests))
    documented = documented_limits()
    for name, bound in documented.items():
        if bound != value(name):
            yield f"{name} is {value(name)}, not {bound}"
        if name not in used:
            yield f"no test uses {name}"
    for name in set(re.findall(r"#define (UNSPOOL_\w*MAX\w*)", CODE)) - documented.keys():
        yield f"doc/limits.md does not list {name}"


finish(problems())
