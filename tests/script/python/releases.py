"""The releases of CPython that Debian lacks, from conda-forge."""
import os

from scenes import check_all, check_process, embed, run


def fetch(package):
    return run(f"{os.environ['SRCDIR']}/build-aux/conda-tool", package, timeout=600).stdout.strip()


for version in "3.12", "3.13", "3.14", "3.15":
    print(version, flush=True)
    check_all(fetch(f"python={version}") + "/bin/python3")
check_process(*embed(fetch("python=3.13"), "3.13"))
check_process(fetch("python-freethreading=3.14") + "/bin/python3", has_gil=False)
