"""Writes the library as one unspool.c and one unspool.h, for projects that vendor it.

Usage: amalgamate.py FOLDER

The pair builds for every supported CPU, with no flags, and defines no global name outside unspool_*.
With UNSPOOL_LOCAL_ONLY defined, it is only what a process needs to walk its own stacks.
"""
import re
import sys
from functools import cache
from pathlib import Path

sys.dont_write_bytecode = True
import c_names

TOP = Path(__file__).resolve().parent.parent
LOCAL_FOLDERS = "base", "cache", "space", "walk", "local"
# Each host.h starts by testing the macro that compilers define for its CPU.
HOSTS = {path.parent.name: re.search(r"^#if(?:ndef | !defined\()(__\w+)", path.read_text(), re.M)[1]
         for path in sorted(TOP.glob("arch/*/host.h"))}
INCLUDE = re.compile(r'^#include "(.*?)".*\n', re.M)
WEAK = re.compile(r"^#pragma weak (\w+)|__attribute__\(\(weak[^;]*?(\w+)\((?!\")", re.M)
COMMENT = re.compile(r"/\*.*?\*/", re.S)

# It differs from the archive's, whose weak references must not find a vendored copy's functions.
PREFIX = "unspool__own_"
PROLOGUE = """\
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif
/* A weak reference is tested for null, though here its function may be in the same file. */
#pragma GCC diagnostic ignored "-Waddress"
#define UNSPOOL_MSAN_H /* Its macros are for callers. */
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


def listed_sources(fragment=TOP / "Makefile.am"):
    """Yields the library's C files in the order of the layers, as the makefiles list them."""
    for line in fragment.read_text().replace("\\\n", " ").splitlines():
        if line.startswith("include "):
            yield from listed_sources(TOP / line.split()[1])
        elif line.startswith("libinternal_la_SOURCES +="):
            yield from (TOP / name for name in line.split() if name.endswith(".c"))


@cache
def visible_from(path):
    """The file, and every header of ours that it brings in."""
    return {path}.union(*(visible_from(resolve(name, path)) for name in INCLUDE.findall(path.read_text())
                          if name != "host.h"))


def with_unique_names(sources):
    """Maps each file to its text, in which a private name that an earlier file has too says whose it is.
    Also returns the names that the linker sees."""
    paths = list(dict.fromkeys(path for source in sources for path in sorted(visible_from(source))))
    names = {path: c_names.declared(path.read_text()) for path in paths}
    linked = {name for _, own in names.values() for name in own}
    first_home = {name: path for path in reversed(paths) for name in names[path][0]}
    first_home.update((c_names.Name(False, name), None) for name in linked)
    texts = {}
    for path in paths:
        new_names = {name: f"{name.text}_in_{home.parent.name}_{home.stem}"
                     for home in visible_from(path) if TOP / "include" not in home.parents
                     for name in names[home][0] if first_home[name] != home}
        texts[path] = c_names.renamed(path.read_text(), new_names)
    return texts, {name for name in linked if not name.startswith(("unspool_", "_"))}


def expand(path, seen, texts):
    """Returns a file's text, with each header of ours in the place of its first #include."""
    def header(match):
        if match[1] == "host.h":
            return ""
        found = resolve(match[1], path)
        return "" if found in seen else expand(found, seen, texts)

    seen.add(path)
    text = texts.get(path) or path.read_text()
    if path.suffix == ".c":
        text += "".join(f"#undef {name}\n" for name in re.findall(r"^#define (\w+)", text, re.M))
    return f"\n/* {path.relative_to(TOP)} */\n" + INCLUDE.sub(header, text)


def needed_locally(sources):
    """The local walker's folders, and whatever a static link would take along with them."""
    defined_in = {name: path for path in sources for name in c_names.declared(path.read_text())[1]}
    needed = [path for path in sources if path.relative_to(TOP).parts[1] in LOCAL_FOLDERS
              or path.relative_to(TOP).parts[0] == "arch"]
    weak = {name for path in set().union(*map(visible_from, needed))
            for match in WEAK.findall(path.read_text()) for name in match}
    for path in needed:
        used = {defined_in.get(token[0]) for token in c_names.tokens(path.read_text())
                if token[0] not in weak}
        needed += used - {None, *needed}
    return set(needed)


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

    text = COMMENT.sub("", expand(TOP / "arch" / host / "entry.S", set(), {})).replace("\\\n", "")
    # The probes of <sys/sdt.h> leave the assembler in its alternate macro mode.
    text = ".noaltmacro\n" + text
    return f"__asm__(LINE(.pushsection .text)\n{''.join(map(line, text.splitlines()))}LINE(.popsection));\n"


def keep_callees_of_assembly(body):
    """Link-time optimization does not read assembly, and would drop what only that calls."""
    callees = {name for host in HOSTS for name in re.findall(
        r"^ +capturing \w+, (\w+)", (TOP / "arch" / host / "entry.S").read_text(), re.M)}
    return re.sub(rf"^(?=\w+ (?:{'|'.join(sorted(callees))})\()", "__attribute__((used)) ", body, flags=re.M)


def main(folder):
    notice = "/* Generated by `make amalgamation`.\n\n" + (TOP / "LICENSE").read_text() + "*/\n"
    sources = list(listed_sources())
    local = needed_locally(sources)
    texts, linked = with_unique_names(sources)
    linked |= {name for host in HOSTS for names in re.findall(
        r"^ +\.hidden ([a-z].*)", (TOP / "arch" / host / "entry.S").read_text(), re.M)
        for name in names.split(", ")}
    seen = set()
    header = expand(TOP / "include/unspool.h", seen, {})

    body = "".join(f"#define {name} {PREFIX}{name}\n" for name in sorted(linked))
    body += expand(TOP / "arch/arch.h", seen, texts)
    body += for_each_host(lambda host: expand(TOP / "arch" / host / "host.h", set(seen), texts))
    body += "".join(expand(path, seen, texts) for path in sources if path in local)
    body += "\n#ifndef UNSPOOL_LOCAL_ONLY\n"
    body += "".join(expand(path, seen, texts) for path in sources if path not in local)
    body += "\n#endif\n"
    # One file is linked whole, and would define some of these twice.
    body = re.sub(r"^LINK_WITH\(.*\n", "", body, flags=re.M)
    # GCC expands no macro in this pragma.
    body = re.sub(r"(?<=^#pragma weak )\w+", lambda name: PREFIX * (name[0] in linked) + name[0],
                  body, flags=re.M)

    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "unspool.h").write_text(notice + header)
    Path(folder, "unspool.c").write_text(notice + PROLOGUE + keep_callees_of_assembly(body) +
                                         ASSEMBLY_PROLOGUE + for_each_host(assembly))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
