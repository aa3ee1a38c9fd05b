"""The manual's links lead somewhere, every page is listed and installed, and every function or
constant that it names exists."""
import re

from project import HEADERS, SOURCE, finish, make_variable

README = SOURCE / "README.md"
PAGES = sorted(SOURCE.glob("doc/*.md"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def problems():
    code = [*HEADERS, *SOURCE.glob("src/**/*.[ch]"), *SOURCE.glob("tests/arch/matrix"),
            SOURCE / "Makefile.am", SOURCE / "build-aux/amalgamate.py"]
    known = set(re.findall(r"\w+", "".join(path.read_text() for path in code)))
    installed = make_variable("dist_doc_DATA")
    listed = README.read_text().partition("## Manual")[2]
    for page in README, *PAGES:
        name, text = page.relative_to(SOURCE), page.read_text()
        if page != README and str(name) not in installed:
            yield f"{name} is not installed"
        if page != README and listed.count(f"({name})") != 1:
            yield f"README.md must list {name} once"
        prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.S)
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{name} links to {path}#{anchor}, which does not exist"
        for word in sorted(set(re.findall(r"\b(?:unspool|UNSPOOL)_\w*[a-zA-Z]\b(?!\*)", text)) - known):
            yield f"{name} mentions {word}, which does not exist"


finish(problems())
