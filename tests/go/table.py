"""Both formats of Go's table, as tiny files, up to the bound on inlined calls."""
import os
import sys
import tempfile

from project import SOURCE, limit, run

sys.path.insert(0, str(SOURCE / "tests/fuzz"))
from go_seeds import TEXT, program  # noqa: E402

DEPTH = limit("GO_INLINED_DEPTH_LIMIT")

for magic in 0xFFFFFFF0, 0xFFFFFFF1:
    with tempfile.NamedTemporaryFile() as file:
        file.write(program(62, magic, DEPTH + 1))
        file.flush()
        deepest, past = (run(os.environ["UNSPOOL"], "addr2line", "-fie", file.name, hex(TEXT + offset))
                         for offset in (DEPTH - 1, DEPTH))
    assert deepest.split() == DEPTH * ["main.main", "main.go:9"], deepest
    assert past.split()[0] == "main.main" and len(past.split()) == 2 and "main.go" not in past, past
