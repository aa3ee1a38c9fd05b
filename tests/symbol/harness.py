"""What the tests of naming share: a scratch folder and a small program to build in many ways."""
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import oracle
from oracle import run

HERE = Path(__file__).resolve().parent
UNSPOOL = Path(os.environ["UNSPOOL"]).resolve()
UNITS = ["shapes.cc", "entry.cc", "plain.c"]


def line_of(marker):
    lines = (HERE / "plain.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"/* {marker} */"))


def symbol_address(path, name):
    return int(re.search(rf"^(\w+) . {re.escape(name)}$", run("nm", path).stdout, re.M).group(1), 16)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout).group(1)


def section_extent(path, name):
    """Where a section is in its file."""
    listing = run("readelf", "-SW", path).stdout
    found = re.search(rf"\] {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", listing)
    return int(found.group(1), 16), int(found.group(2), 16)


class Case(unittest.TestCase):
    """Runs in a folder of its own, and sees none of the user's debug files or servers."""

    def setUp(self):
        self.work = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.work)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.work)
        for name in list(os.environ):
            if name.startswith(("DEBUGINFOD_", "UNSPOOL_DEBUG", "XDG_")) or name.endswith("_proxy"):
                del os.environ[name]
        os.environ["HOME"] = str(self.work)

    def compile(self, command):
        for unit in UNITS:
            run(*command.split(), "-fPIE", "-fno-exceptions", "-c", HERE / unit)
        return [Path(unit).with_suffix(".o") for unit in UNITS]

    def build(self, command="gcc -O2 -g", link="", name="program"):
        run(*command.split(), *self.compile(command), "-nostdlib", "-pie", "-Wl,-e,entry",
            "-Wl,--build-id", *link.split(), "-o", name)
        return self.work / name

    def addr2line(self, *arguments, **options):
        return subprocess.run([UNSPOOL, "addr2line", *map(str, arguments)], text=True, timeout=20,
                              errors="replace", capture_output=True, **options)

    def answers(self, path, addresses):
        """Our chains, which must come with no warning."""
        chains, warnings = oracle.ours(UNSPOOL, path, addresses)
        self.assertEqual(warnings, "")
        return chains

    def hidden_chain(self):
        """What the first instruction of hidden() is."""
        file = str(HERE / "plain.c")
        return [(name, file, line_of(name)) for name in ("innermost", "middle", "hidden")]
