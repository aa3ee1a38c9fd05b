"""Crash reports, under `unspool run` and from the library's own call."""
import contextlib
import fcntl
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time
import unittest
from functools import partial

from harness import CC, CXX, UNSPOOL, WORK, TestCase, build, frames, place, run

at = partial(place, "subject.c")
SUBJECT = build(CC, "subject.c", "subject")
FAULT = [f"#00: store ({at('store')}) [inlined]", f"#00: fault ({at('fault')})"]


class Run(TestCase):
    def crash(self, way, number=signal.SIGSEGV, options=(), program=SUBJECT):
        result = run(UNSPOOL, "run", *options, "--", program, way)
        self.assertEqual(result.returncode, -number, result.stderr)
        self.assertEqual(result.stderr.count(f"unspool: {number.name} "), 1, result.stderr)
        return result.stderr

    def assert_raw_but_fixable(self, report):
        self.assertRegex(frames(report)[0], r"^#00: \?\?\?\[/.*subject \+0x[0-9a-f]+\]$")
        self.assertEqual(frames(run(UNSPOOL, "fix", input=report).stdout)[:2], FAULT)

    def test_a_fault_gives_its_address_lines_and_inlined_calls(self):
        report = self.crash("fault")
        self.assertRegex(report, r'^unspool: SIGSEGV \(address not mapped\) at 0x10 '
                                 r'in thread (\d+) "subject" of process \1\n')
        self.assertEqual(frames(report)[:3], [*FAULT, f"#01: main ({at('main')})"])
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", SUBJECT).stdout)[1]
        self.assertIn(f"module {SUBJECT} (BuildId: {build_id})\n", report)
        self.assertNotIn("...", report)

    def test_a_terminal_gets_the_source_if_it_is_there(self):
        def report():
            ours, theirs = pty.openpty()
            with subprocess.Popen([UNSPOOL, "run", "--", program], stderr=theirs), open(ours, "rb", 0) as screen:
                os.close(theirs)
                text = b""
                with contextlib.suppress(OSError):  # A terminal ends with EIO.
                    while piece := screen.read(4096):
                        text += piece
            return text.decode().replace("\r\n", "\n")

        source = WORK / "saved.c"
        source.write_bytes(b"\xef\xbb\xbfvoid abort(void);\r\nint main(void) {\r\n\tabort(); /* \x1b[2J */\r\n"
                           b"} // " + "é".encode() * 200)
        program = build(CC, source, "saved", "-w")
        self.assertRegex(report(), rf"\nsource of frame \d, in {source}:\n"
                                   r"      1 \| void abort\(void\);\n      2 \| int main\(void\) {\n"
                                   r">     3 \|     abort\(\); /\* \\x1b\[2J \*/\n      4 \| } // é+\.\.\.\n$")
        self.assertNotIn("source of", run(UNSPOOL, "run", "--", program).stderr)
        os.utime(source, (0, program.stat().st_mtime + 1))
        self.assertIn("which has changed since the build:", report())
        source.write_text("too short\n")
        self.assertNotIn("source of", report())
        source.unlink()
        self.assertNotIn("source of", report())

    def test_other_signals_are_reported_and_keep_their_status(self):
        for way, function in ("past_end_of_file", "store"), ("trap", "trap"), ("sent", "main"):
            number = signal.Signals(-run(SUBJECT, way).returncode)
            self.assertIn(f": {function} (", self.crash(way, number))

    def test_a_null_call_shows_its_caller(self):
        self.assertEqual(frames(self.crash("null_call"))[:2],
                         ["#00: ???[0x0]", f"#01: null_call ({at('null_call')}) [guess]"])

    def test_overflow_in_any_thread_is_folded(self):
        for way, root in (("ping", "main"), ("thread_overflow", "overflow_posix"),
                          ("iso_thread_overflow", "overflow_iso")):
            report = self.crash(way)
            self.assert_in_order(report, "stack overflow", at("ping"), " repeat the 2 frames above",
                                 f"{root} ({at(root)})")
            self.assertGreater(int(frames(report)[-1][1:].split(":")[0]), 10000)
            self.assertLess(len(report.splitlines()), 20)

    def test_abort_inside_malloc(self):
        self.assert_in_order(self.crash("abort_in_malloc", signal.SIGABRT),
                             "unspool: SIGABRT (sent by", "abort", "malloc", at("abort_in_malloc"))

    def test_no_free_descriptors(self):
        report = self.crash("no_descriptors", options=["--all-threads"])
        self.assert_in_order(report, *FAULT, ": idle (")

    def test_a_deleted_executable_is_still_named(self):
        copy = shutil.copy(SUBJECT, WORK / "doomed")
        self.assertEqual(frames(self.crash("deleted", program=copy))[:2], FAULT)
        self.assertFalse(os.path.exists(copy))

    def test_threads_that_crash_at_once_give_one_whole_report(self):
        for _ in range(3):
            report = self.crash("many_at_once")
            self.assertEqual([line for line in frames(report) if line.startswith("#00")], FAULT)
        report = self.crash("many_at_once", options=["-a"])
        self.assertEqual(report.count(": fault_together ("), 4, report)

    def test_a_wrecked_environment_does_not_stop_naming(self):
        self.assertEqual(frames(self.crash("wrecked_environment"))[:2], FAULT)

    def test_raw_frames_survive_a_fault_while_naming(self):
        report = self.crash("fault_in_naming")
        self.assertIn("naming failed", report)
        self.assertEqual(frames(run(UNSPOOL, "fix", input=report).stdout)[:2], FAULT)

    def test_a_smashed_stack_still_shows_the_culprit(self):
        report = run(UNSPOOL, "fix", input=self.crash("smash")).stdout
        self.assert_in_order(report, "#00: smash (", "the walk stopped")

    def test_raw_frames_survive_having_no_memory_or_processes(self):
        self.assertEqual(frames(run(UNSPOOL, "fix", input=self.crash("no_memory")).stdout)[:2], FAULT)
        self.assert_raw_but_fixable(self.crash("no_processes"))

    def test_raw_reports_start_no_process(self):
        self.assert_raw_but_fixable(self.crash("sandboxed", options=["--raw"]))

    def test_other_threads_are_shown_on_request_even_if_they_are_late(self):
        self.assertNotIn("idle", self.crash("with_other_threads"))
        self.assert_in_order(self.crash("with_other_threads", options=["-a"]), *FAULT,
                             r'"idle\x1b[2J":', ": idle (", r'"idle\x1b[2J":', ": idle (", "[asleep: ")

    def test_without_ptrace_other_threads_are_signalled_or_taken_asleep(self):
        for way, options in ("without_ptrace", ["-a"]), ("with_other_threads", ["-a", "--raw"]):
            report = run(UNSPOOL, "fix", input=self.crash(way, options=options)).stdout
            self.assert_in_order(report, *FAULT, r'"idle\x1b[2J":', ": idle (",
                                 r'"idle\x1b[2J" [asleep: ', ": idle (")

    def test_exit_in_another_thread_does_not_hide_the_crash(self):
        with open(WORK / "log", "w+") as log:
            result = run(UNSPOOL, "run", SUBJECT, "exit_meanwhile", stderr=log)
        self.assertEqual(result.returncode, -signal.SIGSEGV)
        self.assertEqual(frames((WORK / "log").read_text())[:2], FAULT)

    def test_the_fatal_signal_has_the_registers_and_siginfo_of_the_crash(self):
        show = ["-ex", r'printf "STOP %p %p %p %d\n", $pc, $sp, '
                       "$_siginfo._sifields._sigfault.si_addr, $_siginfo.si_code"]
        output = run("gdb", "-nx", "-batch", "-ex", "run", *show, "-ex", "continue", *show,
                     "-ex", "continue", "--readnever", "--args", UNSPOOL, "run", SUBJECT, "fault")
        crash, death = re.findall("STOP (.*)", output.stdout)
        self.assertEqual(death, crash)
        self.assertIn("terminated with signal SIGSEGV", output.stdout)
        self.assertIn(FAULT[1], output.stderr)

    def test_children_report_too_and_a_file_collects_reports(self):
        for _ in range(2):
            result = run(UNSPOOL, "run", "-o", "reports", "sh", "-c", f"cd /; {SUBJECT} in_child",
                         cwd=WORK)
            self.assertEqual((result.returncode, result.stderr), (signal.SIGSEGV, ""))
        self.assertEqual((WORK / "reports").read_text().count(FAULT[1]), 2)

    def test_the_program_keeps_its_own_handlers(self):
        result = run(UNSPOOL, "run", SUBJECT, "handled")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(frames(self.crash("handler_gives_up"))[:2], FAULT)

    def test_a_handler_that_the_kernel_resets_is_followed_by_a_report(self):
        for way in "one_shot_handler", "system_v_handler":
            self.assert_in_order(self.crash(way), "handled\n", *FAULT)

    def test_a_program_that_needs_no_library_finds_no_handler_to_call(self):
        program = build(CC, "freestanding.c", "freestanding", "-nostdlib", "-fPIC", "-pie",
                        "-Wl,-e,start,-z,dynamic-undefined-weak")
        self.assertEqual(run(UNSPOOL, "run", program).returncode, 0)

    def test_a_handler_from_before_ours_runs_after_the_report(self):
        result = run(UNSPOOL, "run", SUBJECT, "earlier_handler")
        self.assertEqual((result.returncode, frames(result.stderr)[:2]), (signal.SIGSEGV, FAULT))

    def test_a_fault_is_fatal_even_if_the_report_maps_its_address(self):
        self.assertIn(": just_unmapped (", self.crash("just_unmapped"))

    def test_dead_threads_pass_their_stacks_on(self):
        self.assertLess(int(run(UNSPOOL, "run", SUBJECT, "churn").stdout), 1000)

    def test_address_sanitizer_does_not_unmap_a_stack_that_is_passed_on(self):
        program = build(["clang"], "subject.c", "sanitized", "-O0", "-fsanitize=address")
        result = run("setarch", "-R", UNSPOOL, "run", program, "churn",
                     env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_a_program_that_does_not_crash_is_left_alone(self):
        result = run(UNSPOOL, "run", "sh", "-c", "cat; exit 3", input="text")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (3, "text", ""))

    def test_mistakes_are_explained(self):
        for arguments, status, words in (([], 2, "name a command"), (["/no/such"], 127, "/no/such"),
                                         (["-o", "/no/such", "true"], 1, "cannot write reports")):
            result = run(UNSPOOL, "run", *arguments)
            self.assertEqual(result.returncode, status)
            self.assertIn(words, result.stderr)


class Exceptions(TestCase):
    HEADING = "C++ exception was first thrown at:\n"
    at = staticmethod(partial(place, "thrower.cc"))

    @classmethod
    def setUpClass(cls):
        code = build(CXX, "thrower.cc", "thrower.o", "-c", "-fPIC")
        cls.program = build(CXX, code, "thrower")
        cls.plugin = build(CXX, code, "thrower.so", "-shared")

    def throw_site(self, *command):
        result = run(UNSPOOL, "run", *command)
        self.assertEqual(result.returncode, -signal.SIGABRT, result.stderr)
        self.assertIn(self.HEADING, result.stderr)
        return frames(result.stderr.split(self.HEADING)[1])

    def test_the_first_throw_is_shown_however_it_was_thrown_again(self):
        for way in "direct", "rethrow", "other_thread":
            site = self.throw_site(self.program, way)
            self.assertEqual(site[0], f"#00: shop::Till::open() ({self.at('first')})")
        self.assertEqual(site[1], f"#01: shop::capture(void*) ({self.at('capture')})")

    def test_an_exception_that_was_made_shows_where(self):
        self.assertIn(self.at("made"), "".join(self.throw_site(self.program, "made")))

    def test_a_runtime_that_came_with_a_plugin_is_found(self):
        script = (f"import ctypes as c; c.CDLL('{self.plugin}')"
                  ".main(1, (c.c_char_p * 1)(b'rethrow'))")
        self.assertIn(self.at("first"), self.throw_site("/usr/bin/python3", "-c", script)[0])

    def test_each_throw_is_in_the_event_log_once_with_its_type_and_stack(self):
        for way in "rethrow", "made":
            log = WORK / f"{way}.eventlog"
            run(UNSPOOL, "run", self.program, way,
                env={**os.environ, "UNSPOOL_TRACE": "raise+stack", "UNSPOOL_TRACE_FILE": str(log)})
            self.assertEqual(run("ghc-events", "show", log).stdout.count(": unspool raise\n"), 2)
            events = json.loads(run(UNSPOOL, "report", "-f", "chrome", log).stdout)["traceEvents"]
            events.sort(key=lambda event: event["ts"])
            self.assertEqual([event["name"] for event in events], ["shop::Error", "int"])
            self.assertIn("shop::Till::open()", events[0]["args"]["stack"])
            self.assertIn("shop::distract(int)", events[1]["args"]["stack"])

    def test_exceptions_that_were_caught_are_destroyed_and_not_blamed(self):
        self.assertEqual(run(UNSPOOL, "run", self.program, "caught").returncode, 0)
        report = run(UNSPOOL, "run", self.program, "abort").stderr
        self.assertIn("SIGABRT", report)
        self.assertNotIn(self.HEADING, report)


class Embedded(TestCase):
    FAULT = f"#00: fault ({place('embedder.c', 'fault')})"

    @classmethod
    def setUpClass(cls):
        cls.program = build(CC, "embedder.c", "embedder", f"-I{os.environ['SRCDIR']}/include",
                            f"{os.environ['BUILDDIR']}/static/libunspool.a",
                            "-gdwarf-4")  # valgrind cannot read clang's DWARF 5.

    def report(self, way, status, reports):
        result = run(self.program, way, env={**os.environ, "UNSPOOL_BACKTRACE": "1",
                                             "UNSPOOL_RING": "4"})
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertEqual(result.stderr.count("unspool: SIGSEGV"), reports, result.stderr)
        return result.stderr

    def test_the_earlier_handler_runs_as_the_kernel_would_run_it(self):
        self.assertEqual(self.report("chain", 0, reports=2).count(self.FAULT), 2)
        self.report("one_shot", -signal.SIGSEGV, reports=2)
        self.report("uninstall", 0, reports=0)

    def test_the_status_is_kept_under_an_emulator(self):
        result = run(f"qemu-{os.environ['HOST_ARCH']}", self.program, "plain")
        self.assertEqual(result.returncode, -signal.SIGSEGV, result.stderr)
        self.assertIn(self.FAULT, result.stderr)

    def test_the_status_is_kept_under_valgrind(self):
        result = run("valgrind", "--quiet", self.program, "plain")
        self.assertEqual(result.returncode, -signal.SIGSEGV, result.stderr)
        self.assertIn("unspool: SIGSEGV", result.stderr)
        self.assertNotIn("get_robust_list", result.stderr)

    def test_a_busy_thread_that_blocks_signals_is_shown_or_not_waited_for(self):
        self.assertIn(": spin (", self.report("deaf_worker", -signal.SIGSEGV, reports=1))
        self.assertIn("did not answer", self.report("raw_deaf_worker", -signal.SIGSEGV, reports=1))

    def test_a_fault_in_the_walk_loses_neither_the_headline_nor_the_frames(self):
        for way in "walk_faults", "raw_walk_faults":
            report = run(UNSPOOL, "fix", input=self.report(way, -signal.SIGSEGV, reports=1)).stdout
            self.assert_in_order(report, "unspool: SIGSEGV", "expanding", self.FAULT, ": main (")

    def test_a_relative_path_is_from_the_folder_at_installation(self):
        (WORK / "elsewhere").mkdir()
        self.assertEqual(run(self.program, "wander", cwd=WORK).returncode, -signal.SIGSEGV)
        self.assertIn(self.FAULT, (WORK / "report").read_text())

    def test_an_attached_thread_may_overflow(self):
        self.assert_in_order(self.report("attach", -signal.SIGSEGV, reports=1),
                             "repeat the frame above", "attach_and_overflow")

    def test_the_hook_the_last_exception_and_the_last_calls_follow_the_stack(self):
        self.assert_in_order(self.report("extras", -signal.SIGSEGV, reports=1), self.FAULT,
                             "a note from the hook", "raised at:", place("embedder.c", "raise"),
                             "last calls", "the last call")

    def test_a_hook_that_faults_or_hangs_loses_nothing_else(self):
        self.assert_in_order(self.report("hook_faults", -signal.SIGSEGV, reports=1), self.FAULT,
                             "raised at:", "the last call")
        self.assert_in_order(self.report("hook_hangs", -signal.SIGSEGV, reports=1), "#00: ",
                             "raised at:", "the last call")

    def test_a_full_pipe_loses_nothing(self):
        for blocking in True, False:
            reader, writer = os.pipe()
            os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
            os.set_blocking(writer, blocking)
            with subprocess.Popen([self.program, "impatient"], stderr=writer), open(reader) as pipe:
                os.close(writer)
                time.sleep(0.3)  # To outlast its timeout. Any delay must give the same result.
                self.assert_in_order(pipe.read().lstrip(), "unspool: SIGSEGV", "module ", "#00: ", "#01: ")

    def test_the_earlier_handler_runs_though_nobody_reads_the_report(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as pipe:
            for way in "chain", "raw_chain":
                self.assertEqual(run(self.program, way, stderr=pipe).returncode, 0)


unittest.main(verbosity=2)
