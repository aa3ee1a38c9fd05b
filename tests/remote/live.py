"""`unspool stack PID`: the right frames, a clear word for bad input, and no harm to the target."""
import json
import os
import re
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import *

OUTERMOST = "outermost frame"


class Frames(unittest.TestCase):
    def expect_as_eu_stack(self, child, count):
        ours = threads("--raw", child.pid)
        self.assertEqual(len(ours), count)
        wait_for_rest(child.pid, "ST")
        self.assertEqual(addresses(ours), eu_stack("-p", child.pid))
        self.assertEqual({thread["stop"] for thread in ours}, {OUTERMOST})

    def test_python_equals_eu_stack(self):
        with python_with_threads() as child:
            self.expect_as_eu_stack(child, 5)

    def test_cxx_equals_eu_stack_and_is_demangled(self):
        with cxx_with_threads() as child:
            self.expect_as_eu_stack(child, 4)
            self.assertIn("office::wait_while_sorting()", stack(child.pid).stdout)

    def test_a_stack_larger_than_the_first_copy_is_whole(self):
        with started(subject(), "deep", 8000) as child:
            suspend(child)
            self.expect_as_eu_stack(child, 1)
            [thread] = threads("--raw", "-n", 7, child.pid)
            self.assertEqual((len(thread["frames"]), thread["stop"]), (7, "frame limit"))

    def test_a_handler_on_another_stack_leads_back_to_the_first(self):
        with started(subject(), "alternate-stack") as child:
            suspend(child)
            self.expect_as_eu_stack(child, 1)
            frames = physical(threads(child.pid)[0])
        at = [frame["method"] for frame in frames].index("signal frame")
        self.assertEqual(frames[at - 1].get("function"), "__restore_rt")

    def test_other_linkers_and_kinds_of_link(self):
        for flag in "-fuse-ld=lld", "-static", "-no-pie", "-Wl,--build-id=none":
            program = build("subject" + flag, "subject.c", flag)
            with self.subTest(flag), started(program, "deep", 3) as child:
                [thread] = threads(child.pid)
                self.assertEqual((functions(thread).count("descend"), thread["stop"]), (4, OUTERMOST))

    def test_lines_and_inlined_calls(self):
        line = 1 + next(number for number, text in enumerate((HERE / "subject.c").read_text().splitlines())
                        if "The inlined call" in text)
        with started(subject(), "deep", 0) as child:
            self.assertRegex(stack(child.pid).stdout, rf"(#\d\d): inlined_step \(.*subject.c:{line}\) "
                             r"\[inlined\]\n\1: descend \(.*subject.c:\d+\)\n")
            frames = threads(child.pid)[0]["frames"]
        at = [frame.get("function") for frame in frames].index("inlined_step")
        inner, outer = frames[at:at + 2]
        self.assertEqual((inner["line"], inner["inlined"], outer["inlined"]), (line, True, False))
        self.assertEqual((inner["pc"], outer["module"]), (outer["pc"], str(subject())))
        self.assertIn(outer["build_id"], run("readelf", "-n", subject()).stdout)
        self.assertIn(f"subject.c:{line}", run("addr2line", "-e", subject(), outer["offset"]).stdout)

    def test_text_groups_identical_stacks(self):
        with started(subject(), "park", 9) as child:
            text = stack("--raw", child.pid).stdout
            tids = sorted(os.listdir(f"/proc/{child.pid}/task"))
        groups = [re.findall(r"\d+", line) for line in text.splitlines() if line.startswith("Thread")]
        self.assertEqual(list(map(len, groups)), [1, 4, 4])
        self.assertEqual(sorted(sum(groups, [])), tids)
        self.assertRegex(text, rf"^(module /.* \(BuildId: \w+\)\n)+Thread {child.pid} \(subject\):\n#00: \?\?\?\[/")

    def test_one_thread_can_be_chosen(self):
        with started(subject(), "park", 3) as child:
            tid = threads("--raw", child.pid)[2]["tid"]
            self.assertEqual([t["tid"] for t in threads("--raw", "--thread", tid, child.pid)], [tid])
            self.assertEqual(len(threads("--raw", tid)), 3)
            self.assertIn("no such thread", stack("--thread", os.getpid(), child.pid, status=1).stderr)

    def test_names_stay_text(self):
        name = 'a"\x1b[2J\\b'
        with started(shutil.copy(subject(), WORK / name), "deep", 0) as child:
            self.assertEqual(threads(child.pid)[0]["name"], name)
            self.assertNotIn("\x1b", stack("--raw", child.pid).stdout)

    def test_threads_outlive_the_main_one(self):
        with started(subject(), "main-exits") as child:
            [thread] = threads(child.pid)
            self.assertIn("no such thread", stack("--thread", child.pid, child.pid, status=1).stderr)
        self.assertEqual((functions(thread).count("descend"), thread["stop"]), (4, OUTERMOST))


class Files(unittest.TestCase):
    def expect_plugin(self, pid):
        [thread] = threads(pid)
        self.assertIn("plugin_inner", functions(thread))
        self.assertEqual(thread["stop"], OUTERMOST)

    def test_a_deleted_or_replaced_library(self):
        other = plugin("other.so", function="plugin_other", frame=512)
        for flag in "-Wl,--build-id", "-Wl,--build-id=none":
            path = shutil.copy(plugin("plugin" + flag, flag), WORK / "doomed.so")
            with self.subTest(flag), started(subject(), "plugin", path) as child:
                os.unlink(path)
                self.expect_plugin(child.pid)
                shutil.copy(other, path)
                self.assertIn("plugin_inner", stack(child.pid).stdout)

    def expect_nothing_from_the_copy(self, path, *target):
        result = stack("--json", *target)
        self.assertIn("copied over", result.stderr)
        [thread] = json.loads(result.stdout)["threads"]
        at = [frame.get("module") for frame in thread["frames"]].index(str(path))
        self.assertFalse({"function", "build_id"} & set(thread["frames"][at]))
        self.assertTrue(all(frame.get("doubtful") for frame in thread["frames"][at + 1:]), thread)
        self.assertFalse(thread["complete"])

    def test_a_library_that_has_been_copied_over_gives_no_names_id_or_rules(self):
        (WORK / "padding.c").write_text('__asm__(".text; .fill 50000");')
        for flag in "-Wl,--build-id", "-Wl,--build-id=none", "-nostartfiles":
            for extra in [], [WORK / "padding.c"]:
                other = plugin(f"next{len(extra)}{flag}", flag, *extra, function="plugin_other", frame=512)
                path = Path(shutil.copy(plugin("plugin" + flag, flag), WORK / "used.so"))
                with self.subTest((flag, extra)), started(subject(), "plugin", path) as child:
                    # The start of a process is known only to a tick of the clock.
                    begun = time.time()
                    while path.stat().st_ctime < begun + 0.02:
                        path.touch()
                    self.expect_plugin(child.pid)
                    shutil.copy2(other, path)
                    self.expect_nothing_from_the_copy(path, child.pid)
                    if not extra:
                        self.expect_nothing_from_the_copy(path, "--core", crash_core(child))

    def test_nor_to_a_child_that_was_forked_afterwards(self):
        path = Path(shutil.copy(plugin("p.so"), WORK / "inherited.so"))
        other = plugin("other.so", function="plugin_other", frame=512)
        (WORK / "forker.c").write_text(r"""#include <dlfcn.h>
            #include <signal.h>
            #include <stdio.h>
            #include <stdlib.h>
            #include <sys/prctl.h>
            #include <unistd.h>
            static char **words;
            static void upgrade_and_fork(void) {
                if (system(words[2]) == 0 && fork() == 0 && !prctl(PR_SET_PDEATHSIG, SIGKILL))
                    dprintf(1, "%d\n", getpid());
                pause();
            }
            int main(int count, char **given) {
                words = given;
                ((void (*)(void (*)(void)))dlsym(dlopen(words[1], RTLD_NOW), "plugin_call"))(upgrade_and_fork);
            }""")
        # The pauses set the three moments more than a tick apart.
        command = [build("forker", WORK / "forker.c"), path, f"sleep 0.03; cp {other} {path}; sleep 0.03"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
            try:
                child = int(parent.stdout.readline())
                wait_for_rest(child, "S")
                self.expect_nothing_from_the_copy(path, child)
            finally:
                parent.kill()

    def test_names_that_the_list_of_mappings_leaves_in_doubt(self):
        for name in "new\nline.so", "new\\012line.so", "not (deleted)":
            path = shutil.copy(plugin("p.so"), WORK / name)
            with self.subTest(name), started(subject(), "plugin", path) as child:
                [thread] = threads(child.pid)
                self.assertIn(str(path), [frame["module"] for frame in thread["frames"]])

    def test_a_chroot(self):
        (WORK / "jail").mkdir()
        shutil.copy(plugin("p.so"), WORK / "jail/p.so")
        as_root = [] if os.geteuid() == 0 else ["unshare", "-r"]
        with started(*as_root, subject(), "chroot", "/p.so", "jail") as child:
            self.expect_plugin(child.pid)

    def test_another_mount_namespace(self):
        """A container may allow root no namespace at all. There, a file that only its descriptor
        leads to stands in for one that is hidden by a mount."""
        (WORK / "hidden").mkdir()
        shutil.copy(plugin("other.so", function="plugin_other", frame=512), WORK / "hidden/p.so")
        mount = "mount -t tmpfs none hidden"
        for unshare in ["unshare", "-m"], ["unshare", "-rm"]:
            if run(*unshare, *mount.split(), cwd=WORK, status=None).returncode == 0:
                script = mount + ' && cp "$2" hidden/p.so && exec "$1" plugin hidden/p.so'
                break
        else:
            print("No mount namespace can be made here: using a file with no name.")
            unshare, script = [], 'cp "$2" q.so && exec 9<q.so && rm q.so && exec "$1" plugin /dev/fd/9'
        with started(*unshare, "sh", "-c", script, "-", subject(), plugin("p.so")) as child:
            self.expect_plugin(child.pid)

    def expect_no_confusion(self, state):
        """The two libraries differ in the size of a frame, so the wrong one derails the walk."""
        paths = [str(plugin("p.so")), str(plugin("other.so", function="plugin_other", frame=512))]
        runs = seen = 0
        with started(subject(), state, *paths, settle=False) as child:
            while runs < 40 or not seen:
                runs += 1
                thread = json.loads(stack("--raw", "--json", child.pid).stdout)["threads"][-1]
                modules = [frame.get("module") for frame in thread["frames"]]
                # Below our own code, a library can only be in its call back, not in its _init.
                if any(inner == str(subject()) and outer in paths for inner, outer in zip(modules, modules[1:])):
                    seen += 1
                    self.assertEqual(thread["stop"], OUTERMOST)
                    self.assertEqual({f["method"] for f in thread["frames"]}, {"start", "cfi"})
                    self.assertEqual(sorted(map(modules.count, paths)), [0, 2])

    def test_libraries_that_come_and_go_are_never_confused(self):
        self.expect_no_confusion("swap")

    def test_nor_when_another_thread_is_halted_twice(self):
        self.expect_no_confusion("swap-beside-deep")


class BadInput(unittest.TestCase):
    def expect_error(self, cause, *arguments, status=1):
        result = stack(*arguments, status=status)
        self.assertRegex(result.stderr, f"^unspool.*{cause}")
        self.assertEqual(result.stdout, "")

    def test_usage(self):
        for arguments in [], ["x"], ["0"], ["1", "2"], ["99999999999"], ["--exe", "x", "1"]:
            self.expect_error("", *arguments, status=2)

    def test_a_zombie_and_no_process(self):
        with started(subject(), "deep", 0) as child:
            child.kill()
            wait_until(lambda: states(child.pid) == {"Z"})
            self.expect_error(f"cannot attach to {child.pid}: it is a zombie", child.pid)
        self.expect_error("no such process", child.pid)

    def test_already_traced(self):
        with started(subject(), "park", 3) as child:
            last = max(os.listdir(f"/proc/{child.pid}/task"), key=int)
            with subprocess.Popen(["strace", "-qq", "-o", os.devnull, "-p", last]) as tracer:
                try:
                    wait_until(lambda: status_field(last, "TracerPid") != "0")
                    self.expect_error(rf"already traced by {tracer.pid} \(strace\)", child.pid)
                finally:
                    tracer.kill()
            self.assertEqual(status_field(child.pid, "TracerPid"), "0")

    def test_a_tracer_that_has_just_left_is_no_lack_of_permission(self):
        with started(subject(), "park", 3) as child:
            result = run("strace", "-fqq", "-o", os.devnull, "-e", "trace=ptrace", "-e",
                         "inject=ptrace:error=EPERM:when=2", UNSPOOL, "stack", "--json", child.pid)
        self.assertEqual(len(json.loads(result.stdout)["threads"]), 3)

    def test_no_permission(self):
        powerless = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]
        with started(subject(), "undumpable") as child:
            result = run(*(powerless if os.geteuid() == 0 else []), UNSPOOL, "stack", child.pid, status=1)
        self.assertIn(f"cannot attach to {child.pid}: permission denied", result.stderr)


class NoHarm(unittest.TestCase):
    def expect_free(self, child, state):
        wait_until(lambda: states(child.pid) == {state})
        self.assertEqual(status_field(child.pid, "TracerPid"), "0")

    def kill_halfway(self, child, call):
        """Runs the command until its nth ptrace call. Returns whether it got that far."""
        return run("strace", "-fqq", "-o", os.devnull, "-e", "trace=ptrace", "-e",
                   f"inject=ptrace:signal=KILL:when={call}", UNSPOOL, "stack", "--raw", child.pid,
                   status=None).returncode != 0

    def test_a_running_process_runs_on_and_a_stopped_one_stays_so(self):
        with started(subject(), "park", 3) as child:
            for number, state in (signal.SIGCONT, "S"), (signal.SIGSTOP, "T"), (signal.SIGCONT, "S"):
                child.send_signal(number)
                self.expect_free(child, state)
                self.assertEqual(len(threads("--raw", child.pid)), 3)
                self.expect_free(child, state)
                for call in 2, 5, 8, 11, 14:
                    self.assertTrue(self.kill_halfway(child, call))
                    self.expect_free(child, state)

    def test_no_signal_is_lost(self):
        with started(subject(), "signals", settle=False) as child:
            def count():
                child.stdin.write(b".")
                return int(child.stdout.readline())

            for call in list(range(2, 11)) * 3:
                stack("--raw", child.pid)
                self.kill_halfway(child, call)
            before = count()
            wait_until(lambda: count() > before)

    def test_uninterruptible_sleep_does_not_hang_us_or_stop_it_later(self):
        with started(subject(), "uninterruptible", settle=False) as child:
            wait_for_rest(child.pid, "SD")
            wait_until(lambda: states(child.pid) == {"S", "D"})
            sleeper, worker = threads(child.pid)
            self.assertRegex(functions(sleeper)[0], "clone")
            self.assertEqual(worker["stop"], OUTERMOST)
            self.assertIn("[uninterruptible]", stack("--raw", child.pid).stdout)
            child.stdin.write(b".")
            self.assertEqual(child.stdout.readline(), b"ready\n")
            self.expect_free(child, "S")

    def test_a_parent_in_vfork_shows_its_callers(self):
        with started(subject(), "vfork", settle=False) as child:
            wait_until(lambda: states(child.pid) == {"D"})
            parent, = threads(child.pid)
            child.stdin.write(b".")
            self.assertEqual(functions(parent)[1:3], ["in_vfork", "main"])
            self.assertEqual(parent["stop"], OUTERMOST)

    def test_a_thread_that_is_slow_to_stop_is_not_called_uninterruptible(self):
        """The second call, which would interrupt it, is swallowed."""
        with started(subject(), "deep", 0) as child:
            result = run("strace", "-fqq", "-o", os.devnull, "-e", "trace=ptrace", "-e",
                         "inject=ptrace:retval=0:when=2", UNSPOOL, "stack", child.pid)
            self.expect_free(child, "S")
        self.assertEqual(result.stdout, f"Thread {child.pid} (subject):\n... the walk stopped: thread did not stop\n")

    def test_threads_that_come_and_go(self):
        with started(subject(), "churn", settle=False) as child:
            wait_until(lambda: status_field(child.pid, "State") == "S")
            for _ in range(30):
                self.assertEqual(threads("--raw", child.pid)[0]["stop"], OUTERMOST)

    def test_a_process_that_keeps_calling_exec(self):
        with started(subject(), "exec", settle=False) as child:
            for _ in range(30):
                self.assertIn(stack("--raw", child.pid, status=None).returncode, (0, 1))
            wait_until(lambda: stack("--raw", child.pid, status=None).returncode == 0)
            self.assertIsNone(child.poll())
            wait_until(lambda: status_field(child.pid, "State") in "RS")


unittest.main()
