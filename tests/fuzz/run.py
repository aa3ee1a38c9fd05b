"""Builds and runs the libFuzzer targets in this folder, under ASan and UBSan.

Usage: run.py FOLDER SECONDS [TARGET...]

FOLDER is a build of the library with those sanitizers. Each target runs for SECONDS and adds to a
corpus that is kept there. With 0 seconds it makes a short pass from the seeds alone. An input that
fails is saved in FOLDER/findings: run FOLDER/fuzz-TARGET on it to see the failure again.
"""
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds
from project import SOURCE, make_variable

HERE = SOURCE / "tests/fuzz"
SHORT_PASS = "-seed=1", "-runs=20000", "-max_total_time=8"
LIMITS = "-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"


def fuzz(folder, seconds, target):
    """Returns whether it passed."""
    program, corpus = folder / f"fuzz-{target}", folder / "corpus" / target
    subprocess.run(["clang", *make_variable("AM_CPPFLAGS", folder), *make_variable("CFLAGS", folder),
                    "-fsanitize=fuzzer", HERE / f"{target}.c", "command.a", ".libs/libinternal.a",
                    "-o", program], cwd=folder, check=True)
    if not seconds:
        corpus = folder / "short" / target
        shutil.rmtree(corpus, ignore_errors=True)
    folders = corpus, folder / "seeds" / target
    for path in folders:
        path.mkdir(parents=True, exist_ok=True)

    result = subprocess.run(
        [program, *LIMITS, *([f"-max_total_time={seconds}"] if seconds else SHORT_PASS),
         f"-artifact_prefix={folder}/findings/{target}-", *folders],
        stderr=subprocess.PIPE, text=True, errors="replace")
    if result.returncode:
        report = [line for line in result.stderr.splitlines() if not re.match(r"#\d+\t", line)]
        print(f"FAIL {target}", *report[:60], report[-2], sep="\n", flush=True)
    else:
        runs, edges = re.search(r"#(\d+)\s+DONE +cov: (\d+)", result.stderr).groups()
        print(f"ok   {target}: {int(runs):,} runs reached {int(edges):,} edges", flush=True)
    return result.returncode == 0


def main(folder, seconds, *targets):
    folder = Path(folder).resolve()
    (folder / "findings").mkdir(exist_ok=True)
    os.environ.pop("DEBUGINFOD_URLS", None)
    if not (folder / "seeds").exists():
        seeds.write(folder / "new-seeds")
        (folder / "new-seeds").rename(folder / "seeds")
    # Some parsers are in the command. As an archive, it gives each target only what that needs.
    (folder / "command.a").unlink(missing_ok=True)
    subprocess.run(["ar", "qcs", "command.a", *make_variable("unspool_OBJECTS", folder)],
                   cwd=folder, check=True)

    targets = targets or sorted(path.stem for path in HERE.glob("*.c"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return not all(list(pool.map(lambda name: fuzz(folder, int(seconds), name), targets)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
