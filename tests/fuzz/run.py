"""Builds and runs the libFuzzer targets in this folder, under ASan and UBSan.

Usage: run.py FOLDER SECONDS [TARGET...]

FOLDER is a build of the library with those sanitizers. Each target runs for SECONDS of CPU time and
adds to a corpus that is kept there. With 0 seconds it makes a short pass from the seeds alone. An
input that fails is saved in FOLDER/findings: run FOLDER/fuzz-TARGET on it to see the failure again.
"""
import math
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


def build(folder, target):
    subprocess.run(["clang", *make_variable("AM_CPPFLAGS", folder), *make_variable("CFLAGS", folder),
                    "-fsanitize=fuzzer", HERE / f"{target}.c", "command.a", ".libs/libinternal.a",
                    "-o", f"fuzz-{target}"], cwd=folder, check=True)


def run_once(folder, target, corpus, options):
    """Returns libFuzzer's report, whether it passed, and the CPU seconds that it had."""
    folders = corpus, folder / "seeds" / target
    for path in folders:
        path.mkdir(parents=True, exist_ok=True)
    command = [folder / f"fuzz-{target}", *LIMITS, *options,
               f"-artifact_prefix={folder}/findings/{target}-", *folders]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as fuzzer:
        report = fuzzer.stderr.read()
        _, fuzzer.returncode, usage = os.wait4(fuzzer.pid, 0)
    return report, fuzzer.returncode == 0, usage.ru_utime + usage.ru_stime


def fuzz(folder, seconds, target):
    """Returns whether it passed."""
    corpus = folder / ("corpus" if seconds else "short") / target
    if not seconds:
        shutil.rmtree(corpus, ignore_errors=True)

    # libFuzzer goes by the wall clock, so on a busy machine it takes several turns.
    runs = spent = 0
    while not runs or spent < seconds:
        options = [f"-max_total_time={math.ceil(seconds - spent)}"] if seconds else SHORT_PASS
        report, passed, cpu_seconds = run_once(folder, target, corpus, options)
        if not passed:
            lines = [line for line in report.splitlines() if not re.match(r"#\d+\t", line)]
            print(f"FAIL {target}", *lines[:60], lines[-2], sep="\n", flush=True)
            return False
        more, edges = map(int, re.search(r"#(\d+)\s+DONE +cov: (\d+)", report).groups())
        runs, spent = runs + more, spent + cpu_seconds
    print(f"ok   {target}: {runs:,} runs in {spent:.0f} s of CPU reached {edges:,} edges", flush=True)
    return True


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
        list(pool.map(lambda name: build(folder, name), targets))
        return not all(list(pool.map(lambda name: fuzz(folder, int(seconds), name), targets)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
