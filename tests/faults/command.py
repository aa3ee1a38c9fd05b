"""Fails each allocation of each subcommand in turn. It must say so, or print the right answer."""
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "limits"))
from inputs import UNSPOOL, WORK, breakpad_folder, build, eventlog, gcore, run, started, subject
from harness import suspend

PRELOAD = build("scarcity.so", HERE / "scarcity.c", HERE / "allocator.c", "-shared", "-fPIC",
                f"-I{HERE.parent}")


def unspool(arguments, text, **variables):
    # With no folder of debug files, libc's is not decompressed in each run.
    variables = {**os.environ, "LD_PRELOAD": PRELOAD, "UNSPOOL_DEBUG_PATH": WORK, **variables}
    return subprocess.run([UNSPOOL, *map(str, arguments)], input=text.encode(), env=variables,
                          capture_output=True, timeout=60)


class Command(unittest.TestCase):
    def fail_in_turn(self, *arguments, text=""):
        usual = unspool(arguments, text)
        self.assertEqual(usual.returncode, 0, usual.stderr)
        for first in range(int(usual.stderr.split()[-1])):
            for last in first, sys.maxsize:
                result = unspool(arguments, text, REFUSED=f"{first} {last}")
                with self.subTest(arguments=arguments, refused=(first, last)):
                    self.assertIn(result.returncode, (0, 1), result.stderr)
                    if result.returncode or result.stdout != usual.stdout:
                        self.assertRegex(result.stderr, b"memory", result.stdout[:300])

    def test_cfi(self):
        self.fail_in_turn("cfi", subject())

    def test_addr2line(self):
        self.fail_in_turn("addr2line", "-afi", "-e", subject(), text="rest\nmain\n")

    def test_fix(self):
        offset = re.search(r"(\w+) T main", run("nm", subject()).stdout)[1]
        folder = breakpad_folder(["FUNC 10 10 0 outer\n10 10 7 0\n"])
        self.fail_in_turn("fix", "-b", folder, "-l", WORK, text=(
            f"module /moved/subject (BuildId: 1234)\n#00: ???[{subject()} +0x{offset}]\n"
            f"#01: ???[/gone/subject +0x{offset}]\n\033[1m#02: ???[absent +0x11]\033[0m\n"))

    def test_stack(self):
        with started(subject(), "threads", 2) as child:
            suspend(child)
            self.fail_in_turn("stack", child.pid)
            self.fail_in_turn("stack", "--json", "--core", gcore(child))

    def test_a_long_stack_that_threads_share(self):
        with started(subject(), "threads", 2, 100) as child:
            suspend(child)
            self.fail_in_turn("stack", "--json", child.pid)

    def test_report(self):
        """One name is longer than a stream's buffer."""
        code, starts = eventlog.generated_functions([b"short", b"long" * 4000])
        events = [eventlog.event("frame", 1, start, 0, 0, start) + eventlog.sample(2, start)
                  for start in starts]
        events += [eventlog.event("arguments", 0, 1, text=b"program\0"),
                   eventlog.event("type", 3, 2000, text=b"collect\0stack,bytes"),
                   eventlog.event("declared", 4, 2000, text=b"\1\2")]
        (WORK / "log").write_bytes(eventlog.header() + eventlog.block(code + events) + eventlog.END)
        for form in "text", "folded", "svg", "chrome", "pprof":
            self.fail_in_turn("report", "--format", form, WORK / "log")


unittest.main()
