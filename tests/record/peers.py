"""Recordings beside other tools: perf's files are read as perf reads them, and pprof and GHC read ours."""
import collections
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
from profiles import UNSPOOL, Profile, ProfileTest, build

TOOLS = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
SUBJECT = TOOLS / "subject"
PARTS = "in_thread", "in_child", "before_exec", "after_exec"


def setUpModule():
    # lld gives code a file offset that is not its address.
    build(SUBJECT, "subject.c", "-fuse-ld=lld")


class Peers(ProfileTest):
    def run_tool(self, *command, check=True, **options):
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=check,
                              env={**os.environ, "HOME": str(self.folder)}, **options)

    def perf_record(self, *options, subject=(SUBJECT, "family")):
        """The subject's own output goes to a file, since perf's may go to the pipe."""
        return self.run_tool("perf", "record", "-q", "-N", "-F", "1000", "-m", "512", "-o", "perf.data", *options, "--",
                             "sh", "-c", '"$@" >spent; true', "-", *subject).stdout

    def assert_family(self, profile):
        self.assert_parts(profile, (self.folder / "spent").read_text(), *PARTS)
        self.assertGreater(profile.share("^subject;(_start|.*clone.*);.*;churn$"), 0.8, profile)

    def test_each_function_has_the_samples_that_perf_script_gives_it(self):
        self.perf_record("-e", "cpu-clock:u", "--call-graph", "dwarf")
        script = self.run_tool("perf", "script", "--no-inline", "-F", "ip,sym", text=True).stdout
        stacks = [set(re.findall(r"\w+$", stack, re.M)) for stack in script.split("\n\n")]
        theirs = collections.Counter(name for stack in stacks for name in stack)
        ours = Profile(self.folder / "perf.data")
        self.assert_family(ours)
        for name in PARTS:
            self.assertTrue(theirs[name] <= ours.count(f";{name}(;|$)") <= theirs[name] + 3, (name, theirs))
        self.assertGreaterEqual(ours.count(";_start(;|$)"), theirs["_start"])

        data = (self.folder / "perf.data").read_bytes()
        self.assertEqual(Profile("-", input=data).text, ours.text)
        cut = Profile("-", input=data[:len(data) // 2])
        self.assertIn("cut short", cut.summary)
        self.assertAlmostEqual(cut.count() / ours.count(), 0.5, delta=0.1)
        refused = self.run_tool(UNSPOOL, "report", "-", input=data[:120], check=False)
        self.assertEqual((refused.returncode, b"header is damaged" in refused.stderr), (1, True))

    def test_a_compressed_stream_with_two_events_gives_every_format(self):
        data = self.perf_record("-e", "task-clock:u,page-faults:u", "--call-graph", "dwarf", "-z", "-o", "-")
        profile = Profile("-", input=data)
        self.assert_family(profile)
        self.assertIn("other events than the first are left out", profile.summary)
        for form in "text", "svg", "chrome", "pprof":
            self.assertIn(b"in_child", self.run_tool(UNSPOOL, "report", "-f", form, "-", input=data).stdout)

    def test_other_events_are_counted_and_a_file_with_no_stacks_says_so(self):
        self.perf_record("-e", "page-faults:u", "-g", subject=[SUBJECT, "nothing"])
        periods = self.run_tool("perf", "script", "-G", "-F", "period").stdout.split()
        profile = Profile(self.folder / "perf.data")
        self.assertEqual(profile.count(), sum(map(int, periods)))
        self.assertIn("--call-graph dwarf", profile.summary)

    def test_a_rebuilt_program_gives_no_names(self):
        for identity in "-Wl,--build-id", "-Wl,--build-id=none":
            build(self.folder / "program", "subject.c", identity)
            self.perf_record("-e", "cpu-clock:u", "--call-graph", "dwarf", subject=["./program", "orphan"])
            self.assertGreater(Profile(self.folder / "perf.data").count("thirty"), 0)
            build(self.folder / "program", "subject.c", identity, "-Dthirty=eleven")
            self.assertEqual(Profile(self.folder / "perf.data").count("thirty|eleven"), 0)

    def test_code_that_llvm_announces_to_gdb_is_walked_and_named(self):
        self.run_tool("clang", "-O1", "-fno-inline", "-fomit-frame-pointer", "-S", "-emit-llvm", "-xc", "-", "-o", "jit.ll",
                      input=b"""void hot(void) { for (volatile int i = 0; i < 200000000; i++) {} }
                                int outer(void) { hot(); return 0; }
                                int main(void) { return -outer(); }""")
        self.run_tool(UNSPOOL, "record", "lli", "--jit-kind=mcjit", "jit.ll")
        profile = Profile(self.folder / "unspool.eventlog")
        self.assertGreater(profile.count(";_start;.*runFunctionAsMain.*;main;outer;hot$"), 0, profile)

    def test_node_is_walked_through_its_builtins_and_its_generated_code(self):
        self.run_tool(UNSPOOL, "record", "node", "-e", "const f = n => n < 2 ? n : f(n - 1) + f(n - 2);"
                      "for (let i = 0; i < 10; i++) JSON.parse(JSON.stringify(Array(99999).fill(f(29) / 7)))")
        profile = Profile(self.folder / "unspool.eventlog")
        self.assertGreater(profile.share("^node;(_start|_dl_start_user|[^;]*clone)"), 0.95, profile)
        self.assertGreater(float(re.search(r"(\S+)% of stacks are complete", profile.summary)[1]), 90, profile)

    def pprof(self, options, *pprof_options):
        self.run_tool(UNSPOOL, "report", "-f", "pprof", "-o", "profile", *options)
        return self.run_tool("go", "tool", "pprof", *pprof_options, "profile", text=True).stdout

    def test_pprof_and_ghc_read_a_recording(self):
        build(self.folder / "subject", "subject.c")
        self.run_tool(UNSPOOL, "record", "./subject")
        self.assertIn(b"unspool sample", self.run_tool("ghc-events", "show", "unspool.eventlog").stdout)
        self.assertRegex(self.pprof([], "-top", "-lines"), r"churn .*subject.c:\d+ \(inline\)")
        self.assertRegex(self.pprof([], "-tags"), r"(?s)pid:.*program:.*subject.*thread:")
        # pprof names this one itself, by the mapping.
        self.assertRegex(self.pprof(["--raw"], "-top", "-cum"), r"[67]\d\.\d+% +seventy\n")
        self.run_tool("strip", "subject")
        self.assertRegex(self.pprof([], "-raw", "-symbolize=none"), r"/subject \w+ *\n")


if __name__ == "__main__":
    unittest.main()
