"""Finds and changes the names that a C file declares at file scope. It knows enough of C for code that
is laid out as this project's is."""
import re
from collections import namedtuple

TOKEN = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|^\#include[^\n]*|\w+|->|\S""",
                   re.S | re.M)
DIRECTIVE = re.compile(r"^#(?:\\\n|[^\n])*", re.M)
TAG_WORDS = "struct", "union", "enum"
# Each takes parentheses that hold no declarator.
QUALIFIERS = "__attribute__", "_Alignas", "_Atomic", "__typeof__", "__asm__", "_Static_assert"
# Macros whose argument at this place is a member.
MEMBER_ARGUMENT = {"offsetof": 1, "CONTAINER_OF": 2}

Name = namedtuple("Name", "is_tag text")


def tokens(text):
    return [match for match in TOKEN.finditer(text) if not match[0].startswith(("/*", "#include"))]


def is_name(word):
    return word[0].isalpha() or word[0] == "_"


def without_qualifiers(words):
    kept, depth = [], 0
    for word, following in zip(words, words[1:] + [""]):
        if depth:
            depth += (word == "(") - (word == ")")
            depth = 0 if depth == 1 and word == ")" else depth
        elif word in QUALIFIERS and following == "(":
            depth = 1
        else:
            kept.append(word)
    return kept


def declarator(head):
    """Returns the name that a declaration declares, given its words with "}" for each body."""
    for index, word in enumerate(head):
        if word == "(" and head[index + 1] == "*":
            return next(filter(is_name, head[index + 1:]))
        if word in "([=,;" and index > 0:
            is_tag = index > 1 and head[index - 2] in TAG_WORDS
            return head[index - 1] if is_name(head[index - 1]) and not is_tag else None
    return None


def declared(text):
    """Returns the names that only this file and its includers see, and those that the linker does."""
    private, linked = set(), set()
    words = without_qualifiers([match[0] for match in tokens(DIRECTIVE.sub("", text))])
    head, opened = [], []
    for index, word in enumerate(words):
        before = (["", ""] + words[max(index - 2, 0):index])[-2:]
        if word == "{":
            kind = next((other for other in before if other in TAG_WORDS), "")
            in_function = "" in opened
            if kind and before[0] == kind and not in_function:
                private.add(Name(True, before[1]))
            opened.append("" if in_function else kind)
        elif word == "}":
            opened.pop()
        elif opened and opened[-1] == "enum" and before[-1] in "{,":
            private.add(Name(False, word))
        if not opened:
            head.append(word)
        is_function = word == "}" and "(" in head and "=" not in head and head[-2] == ")"
        if not opened and (word == ";" or is_function):
            name = declarator(head + [";"])
            if name and head[0] in ("static", "typedef"):
                private.add(Name(False, name))
            elif name and head[0] != "extern" and (is_function or "(" not in head or "=" in head):
                linked.add(name)
            head = []
    return private, linked


def renamed(text, new_names):
    """Renames tags and ordinary identifiers, but no member."""
    found = tokens(text)
    words = [""] * 2 + [match[0] for match in found] + [""]
    pieces, end = [], 0
    bodies, calls = [], []
    for index, match in enumerate(found):
        second_before, before, word, after = words[index:index + 4]
        if word == "{":
            bodies.append(bool({before, second_before} & {"struct", "union"}) and before != ")")
        elif word in "([":
            calls.append([before if word == "(" else "[", 0])
        elif word == "}":
            bodies.pop()
        elif word in ")]":
            calls.pop()
        elif word == "," and calls:
            calls[-1][1] += 1
        declares_member = bodies and bodies[-1] and (
            (after in ";[,:" and not calls) or (second_before, before, after) == ("(", "*", ")"))
        is_member = before in (".", "->") or declares_member or (
            calls and MEMBER_ARGUMENT.get(calls[-1][0]) == calls[-1][1] and before == ",")
        name = Name(before in TAG_WORDS, word)
        if name in new_names and (name.is_tag or not is_member):
            pieces += text[end:match.start()], new_names[name]
            end = match.end()
    return "".join(pieces) + text[end:]
