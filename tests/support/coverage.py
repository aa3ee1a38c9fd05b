"""Prints the line coverage of each layer from a test run, and fails if the core's is too low.

Usage: coverage.py FOLDER

The lines themselves, with their counts, go to FOLDER/lines.txt.
"""
import json
import sys
from collections import Counter
from pathlib import Path

from project import SOURCE, finish, run

CORE, REQUIRED_PERCENT = ("cfi", "cache", "walk", "local"), 90

folder = Path(sys.argv[1])
merged = folder / "merged.profdata"
run("llvm-profdata", "merge", "--failure-mode=all", "-o", merged, *folder.glob("profiles/*"))
subject = folder / ".libs/libunspool.so", f"--instr-profile={merged}"
(folder / "lines.txt").write_text(run("llvm-cov", "show", *subject))

covered, total = Counter(), Counter()
for file in json.loads(run("llvm-cov", "export", "--summary-only", *subject))["data"][0]["files"]:
    top, layer, *_ = Path(file["filename"]).resolve().relative_to(SOURCE).parts
    if top == "src":
        covered[layer] += file["summary"]["lines"]["covered"]
        total[layer] += file["summary"]["lines"]["count"]

percent = {layer: 100 * covered[layer] / total[layer] for layer in total}
for layer in sorted(total):
    print(f"{layer:10} {percent[layer]:5.1f}% of {total[layer]:,} lines")
finish(f"src/{layer} is below {REQUIRED_PERCENT}%" for layer in CORE
       if percent[layer] < REQUIRED_PERCENT)
