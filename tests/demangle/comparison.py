"""Compares the demangler with GNU's c++filt."""
import re
from pathlib import Path

from project import BUILD, run, symbols

HERE = Path(__file__).resolve().parent
RUST_HASHES = re.compile(r"\[[0-9a-f]+\](?<=\w\w\w\w\w\w\w\w\w\])|::h[0-9a-f]{16}$", re.M)


def ours(names):
    return run(BUILD / "tests/demangle/filter", input="\n".join(names) + "\n").splitlines()


def mangled_symbols(path, *options, prefix="_Z"):
    return sorted(name for name in symbols(path, "--without-symbol-versions", *options)
                  if name.startswith(prefix))


def differences(title, names, allowed_share=0.0, is_rust=False):
    """Yields the first few differences, if there are more than the share allows."""
    assert len(names) > 50, f"{title} has only {len(names)} symbols"
    theirs = run("c++filt", *([] if is_rust else ["-i"]), input="\n".join(names) + "\n")
    theirs = (RUST_HASHES.sub("", theirs) if is_rust else theirs).splitlines()
    wrong = [row for row in zip(names, theirs, ours(names), strict=True) if row[1] != row[2]]
    print(f"{title}: {len(names) - len(wrong)} of {len(names)} are equal")
    if len(wrong) > allowed_share * len(names):
        yield from ("{}\n  c++filt: {}\n  unspool: {}".format(*row) for row in wrong[:10])
