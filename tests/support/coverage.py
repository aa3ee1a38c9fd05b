"""Prints the line coverage of each layer from a test run, and fails if the core's is too low.

Usage: coverage.py FOLDER

The lines that never ran are listed in FOLDER/missed.txt.
"""
import json
import sys
from collections import Counter
from pathlib import Path

from project import SOURCE, finish, run

CORE, REQUIRED_PERCENT = ("cfi", "cache", "walk", "local"), 90

folder = Path(sys.argv[1]).resolve()
notes = folder.glob("src/**/.libs/libinternal_la-*.gcno")
# A line of a header counts once, over all the files that include it.
runs = Counter()
for report in run("gcov", "--json-format", "--stdout", *notes, cwd=folder).splitlines():
    for file in json.loads(report)["files"]:
        path = (folder / file["file"]).resolve()
        if path.is_relative_to(SOURCE / "src"):
            for line in file["lines"]:
                runs[path, line["line_number"]] += line["count"]

missed = sorted(place for place, count in runs.items() if count == 0)
(folder / "missed.txt").write_text(
    "".join(f"{path.relative_to(SOURCE)}:{line}\n" for path, line in missed))

total, unrun = (Counter(path.relative_to(SOURCE).parts[1] for path, _ in places) for places in (runs, missed))
percent = {layer: 100 - 100 * unrun[layer] / total[layer] for layer in total}
for layer in sorted(total):
    print(f"{layer:10} {percent[layer]:5.1f}% of {total[layer]:,} lines")
finish(f"src/{layer} is below {REQUIRED_PERCENT}%" for layer in CORE
       if percent[layer] < REQUIRED_PERCENT)
