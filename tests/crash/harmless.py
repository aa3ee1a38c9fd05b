"""Crash reporting leaves a program's files and children alone, and follows it where it goes."""
import os
import re
import shutil
import signal
import tempfile
import unittest
from pathlib import Path

from harness import CC, UNSPOOL, WORK, TestCase, build, frames, place, run

FAULT = f"#00: fault ({place('daemon.c', 'fault')})"
PLAIN = [UNSPOOL, "run", "--", build(CC, "daemon.c", "daemon")]
LINKED = [build(CC, "daemon.c", "linked", "-DLINKED", f"-I{os.environ['SRCDIR']}/include",
                f"{os.environ['BUILDDIR']}/static/libunspool.a")]


def compile_text(compiler, name, text, *flags):
    (WORK / f"{name}.c").write_text(text)
    return build(compiler, WORK / f"{name}.c", name, *flags)


class Files(TestCase):
    def crash(self, command, way):
        """Runs in a new folder, and returns the text of each file that is left there."""
        folder = Path(tempfile.mkdtemp(dir=WORK))
        (folder / "jail").mkdir()
        self.spare = Path(tempfile.mkdtemp(dir=WORK))
        # The shell's exec leaves the program as the only holder of its standard error.
        result = run("sh", "-c", 'umask 0; exec "$@" 2>errors', "sh", *command, way, cwd=folder,
                     env={**os.environ, "TMPDIR": str(self.spare)})
        self.assertEqual(result.returncode, -signal.SIGSEGV)
        self.folder = folder
        return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}

    def test_a_data_file_that_took_the_number_of_standard_error_is_left_alone(self):
        for command in PLAIN, LINKED, [UNSPOOL, "run", "--raw", PLAIN[-1]]:
            for way in ("data", "appended_data", "data_after_log", "data_after_open_log", "data_on_both",
                        "data_put_back"):
                self.assertEqual(self.crash(command, way), {"data": "", "errors": ""})
                self.assertEqual(len(list(self.spare.iterdir())), 1)

    def test_a_child_that_inherits_a_data_file_as_standard_error_overwrites_nothing(self):
        for command in PLAIN, LINKED:
            self.assertEqual(self.crash(command, "data_for_child"), {"data": "rows", "errors": ""})
            self.assertEqual(len(list(self.spare.iterdir())), 1)

    def test_a_report_with_nowhere_safe_to_go_is_kept_in_a_private_file(self):
        for way in "dup2", "freopen":
            self.assertEqual(self.crash(LINKED, way), {"log": "", "errors": ""})
            [kept] = self.spare.glob("unspool-crash-*.txt")
            self.assert_in_order(kept.read_text(), "unspool: SIGSEGV", FAULT)
            self.assertEqual(kept.stat().st_mode & 0o777, 0o600)
        self.crash(LINKED, "null")
        self.assertEqual(list(self.spare.iterdir()), [])

    def test_so_is_one_that_took_its_inode_too(self):
        for command in PLAIN, LINKED:
            self.assertEqual(self.crash(command, "data_in_old_inode"), {"data": ""})

    def test_a_report_follows_standard_error_to_a_log(self):
        for command, way in (PLAIN, "dup2"), (PLAIN, "freopen"), (PLAIN, "reopened"), (LINKED, "announced"):
            self.assertIn(FAULT, self.crash(command, way)["log"], way)
        self.assertIn(FAULT, self.crash(PLAIN, "put_back")["errors"])

    def test_a_report_comes_after_what_another_writer_has_put_in_the_log(self):
        self.assert_in_order(self.crash(PLAIN, "second_writer")["errors"], "rows", FAULT)

    def test_a_child_of_vfork_redirects_only_its_own(self):
        self.assertIn(FAULT, self.crash(PLAIN, "vfork")["errors"])

    def test_a_report_file_is_for_its_owner_alone(self):
        for prefix in [], ["sh", "-c", 'rm report; exec "$@"', "sh"]:
            files = self.crash([UNSPOOL, "run", "-o", "report", *prefix, PLAIN[-1]], "plain")
            self.assertIn(FAULT, files["report"])
            self.assertEqual((self.folder / "report").stat().st_mode & 0o777, 0o600)

    def test_names_survive_a_chroot(self):
        as_root = [] if os.geteuid() == 0 else ["unshare", "-r"]
        # With a limit on address space nothing is kept at the start, but only at the call.
        for command in PLAIN, LINKED, ["prlimit", f"--as={1 << 40}", *PLAIN]:
            self.assertIn(FAULT, self.crash([*as_root, *command], "chroot")["errors"])


class Children(TestCase):
    SHOW = """#include <stdio.h>
        #include <stdlib.h>
        int main(void) { return puts(getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "none") < 0; }"""
    CALLS = ("execve execv execvp execvpe execl execle execlp fexecve posix_spawn posix_spawnp "
             "system").split()

    @classmethod
    def setUpClass(cls):
        cls.musl = compile_text(["musl-gcc"], "musl", cls.SHOW)

    def output(self, *command, **options):
        result = run(*command, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""), command)
        return result.stdout

    def test_every_call_preloads_into_our_kind_of_child_and_no_other(self):
        native = compile_text(CC, "native", self.SHOW)
        for call in self.CALLS:
            self.assertEqual(self.output(*PLAIN, call, self.musl), "none\n", call)
            self.assertRegex(self.output(*PLAIN, call, native), r"libunspool-run\.so\n$")

    def test_other_machines_static_programs_scripts_and_the_path(self):
        (WORK / "script").write_text(f"#! {self.musl}\n")
        (WORK / "script").chmod(0o700)
        compile_text(CC, "static", self.SHOW, "-static")
        children = ["script", "static"]
        if os.environ["HOST_ARCH"] == "x86_64":
            libraries = "/usr/i686-linux-gnu/lib"
            children.append(compile_text(["i686-linux-gnu-gcc"], "narrow", self.SHOW,
                                         f"-Wl,-I{libraries}/ld-linux.so.2,-rpath,{libraries}").name)
        for child in children:
            path = {**os.environ, "PATH": f"/nowhere:{WORK}"}
            self.assertEqual(self.output(*PLAIN, "execvp", child, env=path), "none\n", child)

    def test_a_child_with_its_own_copy_of_the_loader(self):
        native = compile_text(CC, "native", self.SHOW)
        loader = re.search(r"interpreter: (.*)]", run("readelf", "-l", native).stdout)[1]
        (WORK / "bundle").mkdir()
        bundled = compile_text(CC, "bundled", self.SHOW, f"-Wl,-I{shutil.copy(loader, WORK / 'bundle')}")
        self.assertEqual(self.output(*PLAIN, "execv", bundled), "none\n")

    def test_the_users_own_preloads_stay(self):
        empty = compile_text(CC, "empty.so", "int unused;", "-shared", "-nostdlib")
        for script, wanted in ("$1:$LD_PRELOAD", f"{empty}"), ("$1 $LD_PRELOAD:$1", f"{empty} {empty}"):
            self.assertEqual(self.output(UNSPOOL, "run", "sh", "-c", f'LD_PRELOAD="{script}" $0',
                                         self.musl, empty), wanted + "\n")

    def test_a_go_program_does_not_pass_the_library_on(self):
        note = r'__asm__(".section .note.go.buildid,\"a\",%note; .long 4,4,4; .ascii \"Go\\0\\0abcd\"; .text");'
        program = compile_text(CC, "as_go", self.SHOW + note)
        self.assertEqual(self.output(UNSPOOL, "run", program), "\n")


class Upgrades(TestCase):
    SOURCE = """int *volatile nowhere;
        static __attribute__((noinline)) void NAME(void) { *nowhere = 1; }
        void outer(void) { NAME(); __asm__ volatile(""); }"""

    def library(self, name, function):
        """Builds versions whose loaded bytes are all the same."""
        return compile_text(CC, name, self.SOURCE, f"-DNAME={function}", "-shared", "-fPIC",
                            "-Wl,--build-id=none")

    def crash(self, *options, upgrade="/no/such"):
        library = self.library("libold.so", "original")
        program = compile_text(CC, "upgraded", f"""#include <stdio.h>
            void outer(void);
            int main(int count, char **words) {{ rename(words[count - 1], "{library}"); outer(); }}""",
                               library)
        # The limit keeps the old file from being opened at the start.
        return run("prlimit", f"--as={1 << 40}", UNSPOOL, "run", *options, program, upgrade).stderr

    def test_a_file_with_no_build_id_that_has_been_replaced_gives_no_names(self):
        for options in [], ["--raw"]:
            report = self.crash(*options, upgrade=self.library("libnew.so", "impostor"))
            self.assertIn("#01: ", report)
            self.assertNotIn("impostor", report + run(UNSPOOL, "fix", input=report).stdout)

    def test_fix_knows_such_a_file_by_its_checksum(self):
        report = self.crash("--raw")
        self.assertIn("#00: original (", run(UNSPOOL, "fix", input=report).stdout)
        original = (WORK / "libold.so").read_bytes()
        self.library("libold.so", "impostor")
        result = run(UNSPOOL, "fix", input=report)
        self.assertRegex(frames(result.stdout)[0], r"#00: \?\?\?\[")
        self.assertIn("libold.so: not the file that was loaded", result.stderr)
        (WORK / "kept").mkdir()
        (WORK / "kept/libold.so").write_bytes(original)
        self.assertIn("#00: original (", run(UNSPOOL, "fix", "--local", WORK / "kept", input=report).stdout)

    def test_fix_checks_a_local_copy_too(self):
        folder = Path(tempfile.mkdtemp(dir=WORK))
        report = self.crash("--raw")
        (WORK / "libold.so").unlink()
        self.library("libold.so", "impostor").rename(folder / "libold.so")
        self.assertRegex(frames(run(UNSPOOL, "fix", "--local", folder, input=report).stdout)[0], r"#00: \?\?\?")

        self.library("libold.so", "original").rename(folder / "libold.so")
        run("strip", folder / "libold.so", "-o", WORK / "libold.so")
        report = run(UNSPOOL, "run", "--raw", WORK / "upgraded", "/no/such").stderr
        (WORK / "libold.so").unlink()
        self.assertIn("#00: original (", run(UNSPOOL, "fix", "--local", folder, input=report).stdout)
        compile_text(CC, "libold.so", self.SOURCE.replace("= 1", "= 2"), "-DNAME=impostor", "-shared",
                     "-fPIC", "-Wl,--build-id=none").rename(folder / "libold.so")
        self.assertRegex(frames(run(UNSPOOL, "fix", "--local", folder, input=report).stdout)[0], r"#00: \?\?\?")

    def test_a_library_that_has_been_copied_over_gives_no_names(self):
        source = """void NAME(void (*call)(void)) { call(); __asm__ volatile(""); }
            void outer(void (*call)(void)) { NAME(call); __asm__ volatile(""); }"""
        build_library = lambda name, function, extra, flag: compile_text(
            CC, name, source + extra, f"-DNAME={function}", "-shared", "-fPIC", flag)
        for flag in "-Wl,--build-id", "-Wl,--build-id=none":
            for extra in "", "const char more[50000] = {1};":
                new = build_library("libnext.so", "impostor", extra, flag)
                old = build_library("libused.so", "original", "", flag)
                program = compile_text(CC, "copier", """#include <stdlib.h>
                    void outer(void (*)(void));
                    static void upgrade(void) { *(volatile int *)0 = system(getenv("UPGRADE")); }
                    int main(void) { outer(upgrade); }""", old, "-Wl,-z,now")
                whole = old.read_bytes()
                for prefix in [], ["prlimit", f"--as={1 << 40}"]:
                    for command, is_named in (f"touch {old}", True), (f"cp {new} {old}", False):
                        old.write_bytes(whole)
                        report = run(*prefix, UNSPOOL, "run", program,
                                     env={**os.environ, "UPGRADE": command}).stderr
                        self.assertIn("#01: original (" if is_named else "#01: ???[", report)
                        self.assertNotIn("impostor", run(UNSPOOL, "fix", input=report).stdout)
                        for frame in frames(report)[2:]:
                            self.assertEqual("[guess]" in frame, not is_named, report)

    def test_nor_does_it_give_a_name_or_an_id_to_the_program(self):
        source = 'void NAME(void (*call)(void)) { call(); __asm__ volatile(""); }'
        asker = """#include <stdio.h>
            #include <stdlib.h>
            #include <unistd.h>
            #include <unspool.h>
            void original(void (*)(void));
            static void ask(void) {
                const size_t pc = (size_t)__builtin_return_address(0) - 1;
                char name[16] = "";
                unspool_module module = {0};
                unspool_symbolizer *symbolizer;
                const unspool_location *chain;
                unspool_symbolizer_open(unspool_space_local(), NULL, &symbolizer);
                /* This opens the file, and reads no name from it. */
                if (getenv("EARLY"))
                    unspool_symbolize(symbolizer, pc & -4096, &chain);
                if (system(getenv("UPGRADE")) != 0)
                    _exit(1);
                unspool_function_name(unspool_space_local(), pc, name, sizeof name, NULL);
                unspool_space_module(unspool_space_local(), pc, &module);
                const int count = unspool_symbolize(symbolizer, pc, &chain);
                _exit(dprintf(1, "%s %s:%u %zu", name, count > 0 ? chain->function : "",
                              count > 0 ? chain->line : 0, module.build_id_size) < 0);
            }
            int main(void) { original(ask); }"""
        for flags in [], ["-nostartfiles"]:
            new, old = (compile_text(CC, f"lib{name}.so", "\n" * lines + source, f"-DNAME={name}", "-shared",
                                     "-fPIC", "-Wl,--build-id", *flags)
                        for name, lines in (("impostor", 6), ("original", 0)))
            program = compile_text(CC, "asker", asker, f"-I{os.environ['SRCDIR']}/include", old,
                                   f"{os.environ['BUILDDIR']}/static/libunspool.a", "-Wl,-z,now")
            whole = old.read_bytes()

            def ask(command, **more):
                old.write_bytes(whole)
                return run(program, env={**os.environ, "UPGRADE": command, **more}).stdout

            self.assertEqual(ask(f"touch {old}", EARLY="1"), "original original:1 20")
            self.assertEqual(ask(f"cp {new} {old}"), " :0 0")
            self.assertRegex(ask(f"cp {new} {old}", EARLY="1"), r"^ (original:[01]|:0) 20$")


class Early(TestCase):
    def test_a_crash_in_a_librarys_constructor_is_reported(self):
        library = compile_text(CC, "libearly.so", """int *volatile nowhere;
            __attribute__((constructor)) static void set_up(void) { *nowhere = 1; }""",
                               "-shared", "-fPIC")
        program = compile_text(CC, "early", "int main(void) { return 0; }", "-Wl,--no-as-needed", library)
        result = run(UNSPOOL, "run", program)
        self.assertEqual(result.returncode, -signal.SIGSEGV)
        self.assertRegex(frames(result.stderr)[0], r"#00: set_up \(")

    def test_a_library_that_is_cut_short_is_reported(self):
        library = compile_text(CC, "libcut.so", "int work(void) { return 0; }", "-shared", "-fPIC")
        program = compile_text(CC, "cutter", f"""#include <unistd.h>
            int work(void);
            int main(void) {{ return truncate("{library}", 0) + work(); }}""", library, "-Wl,-z,now")
        whole = library.read_bytes()
        for options in [], ["--raw"]:
            library.write_bytes(whole)
            result = run(UNSPOOL, "run", *options, program)
            self.assertEqual(result.returncode, -signal.SIGBUS)
            self.assert_in_order(result.stderr, "unspool: SIGBUS", "#00: ")

    def test_faults_of_newer_processors_have_words(self):
        program = compile_text(CC, "queuer", """#include <signal.h>
            #include <stdlib.h>
            #include <sys/syscall.h>
            #include <unistd.h>
            int main(int count, char **words) {
                siginfo_t info = {.si_signo = SIGSEGV, .si_code = atoi(words[count - 1])};
                return syscall(SYS_rt_tgsigqueueinfo, getpid(), getpid(), SIGSEGV, &info);
            }""")
        for code, words in ((8, "(memory tag mismatch in an earlier access) in"),
                            (9, "(memory tag mismatch) at 0x0 in"),
                            (10, "(shadow stack or branch target violation) in")):
            self.assertIn(words, run(UNSPOOL, "run", "--raw", program, str(code)).stderr)


unittest.main(verbosity=2)
