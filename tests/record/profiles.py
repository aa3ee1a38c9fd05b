"""What the tests of `unspool record` and of perf.data share: building subjects, and reading reports."""
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
UNSPOOL = os.environ["UNSPOOL"]


def build(output, source, *flags):
    subprocess.run([*os.environ["CC"].split(), "-D_GNU_SOURCE", "-O2", "-g", "-fomit-frame-pointer",
                    "-pthread", "-Wl,--build-id,-z,now", HERE / source, *flags, "-o", output], check=True)


class Profile:
    """The folded stacks of a recording. At 1 kHz a count is a millisecond."""

    def __init__(self, path, *options, **arguments):
        result = subprocess.run([UNSPOOL, "report", "-f", "folded", *options, path], cwd="/",
                                capture_output=True, check=True, **arguments)
        self.text, self.summary = result.stdout.decode(), result.stderr.decode()
        self.stacks = [line.rsplit(" ", 1) for line in self.text.splitlines()]

    def count(self, pattern=""):
        return sum(int(count) for stack, count in self.stacks if re.search(pattern, stack))

    def share(self, pattern):
        return self.count(pattern) / self.count()

    def __str__(self):
        return self.summary + "".join(f"{stack[:200]} {count}\n" for stack, count in self.stacks)


class ProfileTest(unittest.TestCase):
    """Each test has a folder of its own, which an ordinary user can write to."""
    tolerance = 0.25

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o777)

    def assert_parts(self, profile, output, *names):
        """Each part has the time that the subject's own CPU clock gave it."""
        spent = {name: int(time) / 1000 for name, time in map(str.split, output.splitlines())}
        for name in names:
            self.assertAlmostEqual(profile.count(f";{name}(;|$)"), spent[name],
                                   delta=spent[name] * self.tolerance, msg=f"{name} in {profile}")
