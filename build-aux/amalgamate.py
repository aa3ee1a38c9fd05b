"""Writes the local unwinder as one unspool.c and one unspool.h, for projects that vendor it.

Usage: amalgamate.py FOLDER

The pair builds for every supported CPU, with no flags, and defines no global name outside unspool_*.
"""
import re
import sys
from collections import Counter
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
LAYERS = "base", "elf", "cfi", "cache", "space", "walk", "local"
TOPICS = "base", "arch", "space", "cursor", "backtrace", "cache", "cfi"
HOSTS = {"x86_64": "__x86_64__", "aarch64": "__aarch64__", "riscv64": "__riscv",
         "i386": "__i386__", "arm": "__arm__"}
INCLUDE = re.compile(r'^#include "(.*)"\n', re.M)
COMMENT = re.compile(r"/\*.*?\*/", re.S)
# What a .c file declares for itself alone, as the project's layout rules spell it.
PRIVATE = re.compile(r"^static (?:_Atomic\(.*?\))?[^(=;\[{]*?\b(?!_)(\w+)(?: =|[(;\[])|"
                     r"^(?:static (?:const )?)?"
                     r"(?:struct|union|enum) (\w+) \{|^\} \*?(\w+)|^typedef .*?(\w+)[(;]|"
                     r"^    ([A-Z][A-Z0-9_]+)(?: = .*|,| *)$", re.M)
# The functions and variables that one file offers to others.
SHARED = re.compile(r"^(?!static|typedef|#|\W)[^(=;{\n]*?\b([a-z]\w+)\((?=[^{]*?;)|"
                    r"^extern [^(;]*\(\*(\w+)\)|^extern .*?(\w+)(?:\[.*\])?;", re.M)

PROLOGUE = """\
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif
#include "unspool.h"
"""
ASSEMBLY_PROLOGUE = """
/* Each line of assembly passes through the preprocessor, and then becomes a string. */
#define STRING(...) #__VA_ARGS__ "\\n"
#define LINE(...) STRING(__VA_ARGS__)
#ifdef __CET__
#define _CET_ENDBR endbr64
#else
#define _CET_ENDBR
#endif
"""


def for_each_host(text_for):
    branches = [f"if defined({macro})\n{text_for(host)}" for host, macro in HOSTS.items()]
    return "#" + "#el".join(branches) + '#else\n#error "unspool has no port to this CPU"\n#endif\n'


def resolve(name, near):
    return next(path for folder in (near.parent, TOP / "include", TOP / "src", TOP / "arch")
                if (path := (folder / name).resolve()).exists())


def expand(path, seen, text=None):
    """Returns a file's text, with each header of ours in the place of its first #include."""
    def header(match):
        if match[1] == "host.h":
            return ""
        found = resolve(match[1], path)
        return "" if found in seen else expand(found, seen)

    seen.add(path)
    return f"\n/* {path.relative_to(TOP)} */\n" + INCLUDE.sub(header, text or path.read_text())


def rename(text, names, new_name):
    """Renames whole words, but not members, other files' struct tags or the names of headers."""
    tags = "|".join(re.findall(r"\b(?:struct|union|enum) (\w+) \{", text)) or "none"
    pattern = rf"^#include .*|\bstruct (?!(?:{tags})\b\W)\w+|(?<![\w.])(?<!->)(" + "|".join(sorted(names)) + r")\b"
    return re.sub(pattern, lambda match: new_name(match[1]) if match[1] else match[0], text,
                  flags=re.M) if names else text


def sources(seen):
    """Yields each .c file, with private names that another file also has made unique."""
    paths = [*sorted(TOP.glob("arch/*.c")), *sorted(TOP.glob("arch/x86/*.c")),
             *(TOP / "arch" / host / "description.c" for host in HOSTS),
             *(path for layer in LAYERS for path in sorted(TOP.glob(f"src/{layer}/*.c")))]
    headers = [path for layer in LAYERS for path in TOP.glob(f"src/{layer}/*.h")]
    private = {path: {name for match in PRIVATE.findall(COMMENT.sub("", path.read_text()))
                      for name in match if name} for path in [*paths, *headers]}
    uses = Counter(name for names in private.values() for name in names)
    for path in paths:
        text = path.read_text()
        text += "".join(f"#undef {name}\n" for name in re.findall(r"^#define (\w+)", text, re.M))
        clashes = [name for name in private[path] if uses[name] > 1]
        yield expand(path, seen, rename(text, clashes,
                                        lambda name: f"{name}_in_{path.parent.name}_{path.stem}"))


def assembly(host):
    def line(text):
        if re.match(r"#\s*include", text) or not text.strip():
            return ""
        if text.startswith("#"):
            return text + "\n"
        # With link-time optimization, Clang 14 fails to parse a list here.
        if names := re.fullmatch(r" *\.hidden (.*), (.*)", text):
            return "".join(line(f".hidden {name}") for name in names.groups())
        # In C, a dollar sign would be part of the macro name after it.
        return "LINE(" + text.strip().replace("\\", "\\\\").replace("$", "$ ") + ")\n"

    text = COMMENT.sub("", expand(TOP / "arch" / host / "entry.S", set())).replace("\\\n", "")
    return f"__asm__(LINE(.pushsection .text)\n{''.join(map(line, text.splitlines()))}LINE(.popsection));\n"


def keep_callees_of_assembly(body):
    """Link-time optimization does not read assembly, and would drop what only that calls."""
    callees = {name for host in HOSTS for name in re.findall(
        r"^ +capturing \w+, (\w+)", (TOP / "arch" / host / "entry.S").read_text(), re.M)}
    return re.sub(rf"^(?=\w+ (?:{'|'.join(sorted(callees))})\()", "__attribute__((used)) ", body, flags=re.M)


def main(folder):
    notice = "/* Generated by `make amalgamation`.\n\n" + (TOP / "LICENSE").read_text() + "*/\n"
    seen = set()
    header = "".join(expand(path, seen) for topic in TOPICS
                     if (path := TOP / f"include/unspool/{topic}.h") not in seen)

    body = expand(TOP / "arch/arch.h", seen)
    body += for_each_host(lambda host: expand(TOP / "arch" / host / "host.h", set(seen)))
    body += "".join(sources(seen))
    shared = {name for match in SHARED.findall(COMMENT.sub("", body)) for name in match
              if name and not name.startswith(("unspool_", "_"))}
    prefixes = "".join(f"#define {name} unspool__{name}\n" for name in sorted(shared))

    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "unspool.h").write_text(notice + header)
    Path(folder, "unspool.c").write_text(notice + PROLOGUE + prefixes + keep_callees_of_assembly(body) +
                                         ASSEMBLY_PROLOGUE + for_each_host(assembly))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
