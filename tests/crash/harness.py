"""Builds the subjects in this folder, runs them, and reads the lines that their sources mark."""
import os
import re
import resource
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNSPOOL = os.environ["UNSPOOL"]
CC = shlex.split(os.environ["CC"])
CXX = shlex.split(os.environ["CXX"])
_scratch = tempfile.TemporaryDirectory()
WORK = Path(_scratch.name).resolve()

os.environ.pop("DEBUGINFOD_URLS", None)
os.environ.pop("CCACHE_BASEDIR", None)  # It would rewrite the paths of the sources.
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def build(compiler, source, name, *flags):
    subprocess.run([*compiler, "-g", "-O2", "-D_GNU_SOURCE", "-pthread", HERE / source, *flags,
                    "-o", WORK / name], check=True)
    return WORK / name


def run(*command, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.run(command, timeout=120, check=False, **options)


def place(source, mark):
    """Returns "PATH:LINE" for the line with the comment @mark."""
    lines = (HERE / source).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if f"/* @{mark} */" in line]
    return f"{HERE / source}:{number}"


def frames(text):
    return re.findall(r"^ *(#\d+: .*)$", text, re.M)


class TestCase(unittest.TestCase):
    maxDiff = None

    def assert_in_order(self, text, *parts):
        self.assertRegex(text, "(?s)" + ".*".join(map(re.escape, parts)))
