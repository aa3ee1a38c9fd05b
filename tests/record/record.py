"""`unspool record` on real programs, by perf events and by ptrace."""
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
from profiles import UNSPOOL, Profile, ProfileTest, build

TOOLS = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
SUBJECT = TOOLS / "subject"
LIBRARIES = Path(os.environ["BUILDDIR"]) / ".libs"


def setUpModule():
    TOOLS.chmod(0o755)
    shutil.copy(UNSPOOL, TOOLS)
    build(SUBJECT, "subject.c")
    build(TOOLS / "static", "subject.c", "-static")
    build(TOOLS / "confine", "confine.c")
    if os.environ["HOST_ARCH"] == "x86_64":
        build(TOOLS / "generated", "generated_x86_64.c", f"-I{os.environ['SRCDIR']}/include",
              f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lunspool")


class Recorder(ProfileTest):
    confinement = []

    def command(self, *arguments, confinement=()):
        return [TOOLS / "confine", *self.confinement, *confinement, "--", TOOLS / "unspool", "record",
                "-o", "log", *arguments]

    def record(self, *arguments, status=0, confinement=(), **options):
        """Leaves what the command printed in `output` and `errors`."""
        result = subprocess.run(self.command(*arguments, confinement=confinement), cwd=self.folder,
                                capture_output=True, text=True, timeout=300, **options)
        self.output, self.errors = result.stdout, result.stderr
        self.assertEqual(result.returncode, status, result.stderr)

    def profile(self, *options):
        return Profile(self.folder / "log", *options)


class EitherSampler:
    def test_time_goes_to_the_functions_that_used_it(self):
        for subject, confinement in (SUBJECT, ["nobody"]), (TOOLS / "static", []):
            self.record(subject, confinement=confinement)
            profile = self.profile()
            self.assert_parts(profile, self.output, "seventy", "thirty")
            self.assertGreater(profile.share(rf"^{subject.name};_start;.*;main;\w+ty(;|$)"), 0.8, profile)
            self.assertGreater(profile.count(";seventy;churn$"), 0, profile)
            self.assertEqual(self.errors.count("by ptrace"), len(self.confinement))

    def test_threads_children_and_exec_are_followed(self):
        self.record(SUBJECT, "family", status=-signal.SIGKILL)
        self.assert_parts(self.profile(), self.output, "in_thread", "in_child", "before_exec", "after_exec")
        self.assertGreater(self.profile("--thread", "worker").share(";in_thread"), 0.5)

    def test_a_process_outlives_its_main_thread(self):
        self.record(SUBJECT, "orphan")
        self.assertGreater(self.profile().share(";outlive;thirty"), 0.8)

    def test_a_deep_stack_keeps_both_its_ends_and_its_own_callers(self):
        self.record(SUBJECT, "deep")
        profile = self.profile()
        for way in "first_way", "second_way":
            count = profile.count(rf";main;{way};descend;.*;\[frames left out\];descend;.*;at_bottom")
            self.assertTrue(100 < count < 260, profile)

    def test_the_callers_of_a_large_frame_are_its_own(self):
        # On the subject's own CPU, the recorder runs mostly when that frame has just returned.
        cpus = sorted(os.sched_getaffinity(0))
        self.record("taskset", "-c", str(cpus[-1]), SUBJECT, "large",
                    preexec_fn=lambda: os.sched_setaffinity(0, cpus[:1]))
        profile = self.profile()
        if os.environ["HOST_ARCH"] == "x86_64" and len(cpus) > 1:
            self.assertGreater(profile.count(";main;.*left_way;large_frame;left_leaf"), 0, profile)
        self.assertLess(profile.count("left_way;.*right_leaf|right_way;.*left_leaf"), 15, profile)
        # Only ptrace reads those callers while the thread is stopped.
        if "by ptrace" not in self.errors:
            self.assertLess(float(re.search(r"(\S+)% of stacks are complete", profile.summary)[1]), 90, profile)

    def test_no_stack_signal_descriptor_or_seccomp_filter_is_upset(self):
        self.record(SUBJECT, "delicate", stdin=subprocess.DEVNULL)
        self.assertGreater(self.profile().count("run_on_fiber"), 0)

    def test_the_wall_clock_shows_waits_and_leaves_them_whole(self):
        self.record("--clock", "wall", SUBJECT, "waits")
        profile = self.profile()
        self.assertGreater(profile.count(";main;in_sleep;"), 0, profile)
        self.assertGreater(profile.count(";main;in_epoll;"), 0, profile)

    def test_a_running_process_is_recorded_until_interrupted_and_left_as_it_was(self):
        with subprocess.Popen([SUBJECT, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              bufsize=0) as server:
            server.stdout.readline()
            self.record("--pid", str(server.pid), "--duration", "0.05")
            (self.folder / "log").unlink()
            with subprocess.Popen(self.command("--pid", str(server.pid)), cwd=self.folder,
                                  stderr=subprocess.DEVNULL) as recorder:
                # Each turn starts a thread, and takes the server 90 ms of CPU time.
                while not (self.folder / "log").exists() or not self.profile().count("spin_later"):
                    server.stdin.write(b".")
                    server.stdout.readline()
                recorder.send_signal(signal.SIGINT)
            self.assertEqual(recorder.returncode, 0)
            for thread in Path(f"/proc/{server.pid}/task").iterdir():
                self.assertRegex((thread / "status").read_text(), r"(?s)State:\t[RS].*TracerPid:\t0\n")
        self.assertEqual(server.returncode, 7)
        profile = self.profile()
        self.assertGreater(profile.count("^subject;(?!.*spin_later).*;spin;"), 0, profile)
        self.assertNotIn("cut short", profile.summary)

    def test_a_library_that_was_copied_over_beforehand_gives_no_names(self):
        source = self.folder / "spinner.c"
        source.write_text("""#include <unistd.h>
            __attribute__((constructor)) static void NAME(void) { for (write(1, "\\n", 1);;) continue; }""")
        old, new = self.folder / "libold.so", self.folder / "libnew.so"
        build(old, source, "-shared", "-fPIC", "-DNAME=original")
        build(new, source, "-shared", "-fPIC", "-DNAME=impostor")
        with subprocess.Popen([SUBJECT], env={"LD_PRELOAD": old}, stdout=subprocess.PIPE) as child:
            try:
                child.stdout.readline()
                child.send_signal(signal.SIGSTOP)
                os.waitpid(child.pid, os.WUNTRACED)
                # The start of a process is known only to a tick of the clock.
                begun = time.time()
                while old.stat().st_ctime < begun + 0.02:
                    shutil.copy(new, old)
                child.send_signal(signal.SIGCONT)
                self.record("--pid", str(child.pid), "--duration", "0.3")
            finally:
                child.kill()
        self.assertGreater(self.profile().count("libold"), 0, self.profile())
        self.assertEqual(self.profile().count("impostor"), 0)

    def test_a_daemon_is_told_of(self):
        reader, writer = os.pipe()
        self.record(SUBJECT, "daemon", stdin=reader)
        os.close(reader)
        os.close(writer)
        for text in self.errors, self.profile().summary:
            self.assertRegex(text, r"left subject \(pid \d+\) running")

    def test_time_that_has_no_stack_is_told_of(self):
        self.record("-F", "20", SUBJECT, "short")
        self.assertRegex(self.errors, r"\d+% of the .* CPU time used was not sampled: ")

    def test_so_it_is_when_a_running_process_ends(self):
        log = self.folder / "log"
        with subprocess.Popen(["sh", "-c", f"while read line; do {SUBJECT} short; echo; done"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shell:
            with subprocess.Popen(self.command("-F", "20", "--pid", str(shell.pid)), cwd=self.folder,
                                  stderr=subprocess.PIPE, text=True) as recorder:
                while not log.exists() or b"while read" not in log.read_bytes():
                    self.assertIsNone(recorder.poll())
                    os.sched_yield()
                # The recorder reads the kernel's figures ten times a second.
                begun, turns = time.monotonic(), 0
                while turns < 3 or time.monotonic() < begun + 0.6:
                    shell.stdin.write(b"\n")
                    turns += len(shell.stdout.readline())
                shell.stdin.close()
                shell.wait()
                self.assertRegex(recorder.stderr.read(), r"\d+% of the .* CPU time used was not sampled: ")

    if os.environ["HOST_ARCH"] == "x86_64":
        def test_registered_code_and_probes_reach_the_log(self):
            self.record(TOOLS / "generated")
            profile = self.profile()
            self.assert_parts(profile, self.output, "first_tier", "second_tier")
            self.assertGreater(profile.share(";main;(run;)?(first|second)_tier"), 0.8, profile)
            self.assertIn(b'"all done"', subprocess.run(
                [UNSPOOL, "report", "-f", "chrome", self.folder / "log"], capture_output=True).stdout)

        def test_names_from_a_perf_map_stay_in_the_log(self):
            self.record(TOOLS / "generated", "map")
            os.unlink(f"/tmp/perf-{self.output.split()[-1]}.map")
            self.assert_parts(self.profile(), self.output, "from_map")


class PerfEvents(EitherSampler, Recorder):
    def test_short_processes_have_their_time(self):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.record(SUBJECT, "short")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
        self.assertTrue(used / 3 < self.profile().count("^subject;") < used, (used, str(self.profile())))

    def test_an_untouched_page_in_a_frame_does_not_go_on_cutting_stacks(self):
        self.record(SUBJECT, "hole")
        profile = self.profile()
        self.assertGreater(profile.count(";_start;.*;under_hole"), 0, profile)
        self.assertEqual(profile.count(";_start;.*;under_hole"), profile.count(";under_hole"), profile)

    def test_samples_that_overflow_the_ring_are_counted_and_later_ones_are_right(self):
        self.record("-F", "10000", "sh", "-c", f"kill -STOP $PPID; {SUBJECT} orphan; kill -CONT $PPID; {SUBJECT}")
        self.assertRegex(self.errors, r"samples, and \d+ lost")
        profile = self.profile()
        self.assertRegex(profile.summary, r"\d+ events dropped")
        self.assertGreater(profile.count(";main;seventy"), 0, profile)

    def test_the_wall_clock_cuts_no_write_short(self):
        self.record("--clock", "wall", SUBJECT, "write")
        self.assertGreater(self.profile().count("in_write;"), 0)


class Ptrace(EitherSampler, Recorder):
    confinement = ["perf"]
    tolerance = 0.5  # A sample can stand for 50 ms.

    def test_a_write_that_streams_is_not_cut_short(self):
        self.record(SUBJECT, "stream")
        self.assertGreater(self.profile().count("in_stream;"), 0)

    def test_with_both_refused_the_settings_are_named_and_nothing_runs(self):
        self.record("touch", "ran", status=1, confinement=["ptrace"])
        self.assertRegex(self.errors, "(?s)perf_event_paranoid.*ptrace_scope")
        self.assertEqual(list(self.folder.iterdir()), [])


class Command(Recorder):
    def test_the_command_keeps_its_input_output_and_status(self):
        self.record("sh", "-c", "sort; exit 3", input="b\na\n", status=3)
        self.assertEqual(self.output, "a\nb\n")
        self.assertIn("view with: unspool report log\n", self.errors)
        self.assertEqual((self.folder / "log").stat().st_mode & 0o777, 0o600)

    def test_messages_that_nobody_reads_cost_neither_the_log_nor_the_status(self):
        reader, writer = os.pipe()
        os.close(reader)
        with subprocess.Popen(self.command("sh", "-c", f"{SUBJECT} daemon; exit 3"), cwd=self.folder,
                              stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=writer) as recorder:
            os.close(writer)
            self.assertEqual(recorder.wait(), 3)
        self.assertRegex(self.profile().summary, r"left subject \(pid \d+\) running")
        self.assertNotIn("cut short", self.profile().summary)

    def test_the_command_goes_on_after_the_duration(self):
        self.record("--duration", "0.001", SUBJECT)
        self.assertIn("thirty", self.output)

    def test_a_script_with_no_interpreter_line_goes_to_the_shell(self):
        (self.folder / "bare").write_text("exit 4\n")
        (self.folder / "bare").chmod(0o755)
        self.record("./bare", status=4)

    def test_what_cannot_be_recorded_leaves_no_log(self):
        for status, *arguments in ((127, "no-such-command"), (127, ""), (2, "-F", "0", "true"), (2,),
                                   (2, "--pid", "1", "true"), (2, "-o", "-", "true"),
                                   (2, "--duration", "soon", "true"),
                                   (1, "--pid", str(2**31 - 1)), (1, "-o", "missing/log", "true")):
            self.record(*arguments, status=status)
            self.assertEqual(list(self.folder.iterdir()), [])

    def test_nothing_is_overwritten(self):
        self.record("true")
        earlier = (self.folder / "log").read_bytes()
        self.record(UNSPOOL, "record", "-o", "log", "true", status=1)
        self.assertIn("another recording is writing log", self.errors)
        self.assertEqual((self.folder / "log.1").read_bytes(), earlier)
        (self.folder / "log").write_text("precious")
        self.record("true", status=1)
        self.assertEqual((self.folder / "log").read_text(), "precious")

    def test_another_build_gives_no_names_and_a_moved_file_does(self):
        program, moved = self.folder / "a\nb" / "program", self.folder / "moved"
        program.parent.mkdir()
        moved.mkdir()
        for identity in "-Wl,--build-id", "-Wl,--build-id=none":
            build(program, "subject.c", identity)
            self.record(program, "orphan")
            self.assertGreater(self.profile().count("thirty"), 0)
            shutil.copy(program, moved)
            build(program, "subject.c", identity, "-Dthirty=eleven")
            self.assertRegex(self.profile().summary, "cannot name the frames in .*program")
            self.assertEqual(self.profile().count("thirty|eleven"), 0)
            self.assertGreater(self.profile("--local", moved).count("thirty"), 0)

    def test_two_programs_and_two_static_functions_stay_apart(self):
        for name in "audio", "video":
            (self.folder / f"{name}.c").write_text(
                "static __attribute__((noinline)) void process(void)\n"
                "{ for (volatile int i = 0; i < 30000000; i++) {} }\n"
                f"void {name}(void) {{ process(); }}\n")
        (self.folder / "main.c").write_text("void audio(void), video(void); int main() { audio(); video(); }")
        build(self.folder / "one", self.folder / "main.c", "-O0", self.folder / "audio.c", self.folder / "video.c")
        subprocess.run(["strip", "--strip-debug", "one", "-o", "a_long_name_for_the_other"], cwd=self.folder,
                       check=True)
        subprocess.run(["objcopy", "-R", ".note.gnu.build-id", "a_long_name_for_the_other"], cwd=self.folder,
                       check=True)
        self.record("sh", "-c", "./one; ./a_long_name_for_the_other")
        for program in "one", "a_long_name_for_the_other":
            self.assertGreater(self.profile().count(f"^{program};.*;main;audio;process$"), 0)
        text = subprocess.check_output([UNSPOOL, "report", "--callers", "--lines", self.folder / "log"], text=True)
        self.assertRegex(text, r"process \(one, \S*audio.c\)\n.* at \S*audio.c:2\n(.* at .*\n)*.* from audio ")
        self.assertEqual(len(re.findall(r"%  process \(", text)), 4, text)
        self.assertNotRegex(text, r"  0.0% +\S+  (_start|__libc_start)")


if __name__ == "__main__":
    unittest.main()
