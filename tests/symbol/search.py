"""One search serves every command: it finds a module or its debug file by build ID in any folder
that the user names, and prefers the copy that knows most."""
import os
import re
import shutil
import unittest
import uuid
from pathlib import Path

from harness import HERE, UNSPOOL, Case, build_id, run, symbol_address
from project import BUILD, INCLUDE, limit

PROGRAM = """__attribute__((noinline)) int parse(volatile int *p) { return *p + 1; }
__attribute__((noinline)) int load(int *p) { return parse(p) + 2; }
int main(int count, char **words) { return load(0) + count; }
"""
NAMED = ["parse app.c:1", "load app.c:2", "main app.c:3"]


def unspool(*words, **options):
    return run(UNSPOOL, *words, check=False, **options)


def frames(text, count=3):
    found = re.findall(r"^#\d+: (\S+?)(?: \((?:.*/)?(\S+:\d+)\)|\[| \()", text, re.M)
    return [" ".join(frame).strip() for frame in found][:count]


class Search(Case):
    def make(self, *flags, program=PROGRAM):
        """Leaves a stripped "app", and its other forms in "forms"."""
        Path("app.c").write_text(program)
        Path("forms").mkdir(exist_ok=True)
        run("gcc", "-O1", "-g", "-Wl,--build-id", *flags, "app.c", "-o", "forms/whole")
        run("objcopy", "--only-keep-debug", "forms/whole", "forms/debug")
        run("strip", "--strip-debug", "forms/whole", "-o", "forms/symbols")
        run("strip", "forms/whole", "-o", "app")
        shutil.copy("app", "forms/stripped")

    def keep(self, form, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"forms/{form}", path)

    def dump_core(self):
        run("gdb", "-batch-silent", "-nx", "-ex", "run", "-ex", "gcore core", "./app")

    def test_every_command_takes_the_copy_that_knows_most_whatever_it_is_called(self):
        self.make()
        self.dump_core()
        log = unspool("run", "--raw", "--", "./app").stderr
        for form, path in (("stripped", "kept/app"), ("symbols", "kept/a"), ("symbols", "kept/z"),
                           ("debug", "kept/release 1:0/x/anything")):
            self.keep(form, path)
        Path("kept/circle").symlink_to(".")
        os.mkfifo("kept/pipe")
        variable = {**os.environ, "UNSPOOL_DEBUG_PATH": "absent:kept"}
        self.assertEqual(frames(unspool("run", "--", "./app", env=variable).stderr), NAMED)
        result = self.addr2line("-se", "app", hex(symbol_address("forms/whole", "load")), env=variable)
        self.assertEqual(result.stdout, "app.c:2\n")

        for is_gone in False, True:
            for words in ["fix"], ["stack", "--core", "core"]:
                for result in (unspool(*words, "--local", "kept", text=log),
                               unspool(*words, text=log, env=variable)):
                    self.assertEqual((frames(result.stdout), result.stderr), (NAMED, ""), is_gone)
            Path("app").unlink(missing_ok=True)
        self.assertEqual(frames(unspool("fix", "-l", "kept/release 1:0", text=log).stdout), NAMED)

    def test_a_profile_is_named_by_the_same_search(self):
        self.make(program="int main(void) { for (volatile int i = 0; i < 100000000; i++); }")
        run(UNSPOOL, "record", "-o", "log", "--", "./app")
        self.keep("debug", "kept/1.0/anything")
        self.assertNotIn(";main ", unspool("report", "--format", "folded", "log").stdout)
        self.assertIn(";main ", unspool("report", "--format", "folded", "--local", "kept", "log").stdout)

    def test_another_build_under_the_same_name_is_passed_over(self):
        self.make("-O0")
        self.keep("whole", "kept/app")
        self.make()
        log = unspool("run", "--raw", "--", "./app").stderr
        os.remove("app")
        result = unspool("fix", "-l", "kept", text=log)
        self.assertEqual((frames(result.stdout), len(result.stderr.splitlines())), (["???"] * 3, 1))

    def test_without_a_build_id_a_copy_must_have_the_same_code(self):
        self.make("-Wl,--build-id=none", "-O0")
        self.keep("whole", "other/app")
        self.make("-Wl,--build-id=none")
        self.keep("whole", "same/app")
        log = f"#0: ???[app +{symbol_address('forms/whole', 'parse'):#x}]\n"
        self.assertEqual(frames(unspool("fix", "-l", "same", text=log).stdout), NAMED[:1])
        self.assertEqual(frames(unspool("fix", "-l", "other", text=log).stdout), ["???"])

    def test_the_variable_does_not_hide_the_debug_files_of_the_system(self):
        libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
        result = self.addr2line("-e", libc, "abort", env={**os.environ, "UNSPOOL_DEBUG_PATH": "."})
        self.assertRegex(result.stdout, r"abort\.c:\d+")

    def test_a_debug_file_as_the_executable_of_a_core(self):
        self.make("-O0")
        shutil.copy("forms/debug", "other.debug")
        self.make()
        self.dump_core()
        whole = unspool("stack", "--core", "core", "--exe", "forms/whole").stdout
        result = unspool("stack", "--core", "core", "--exe", "forms/debug")
        self.assertEqual((frames(result.stdout, 9), result.stderr), (frames(whole, 9), ""))
        self.assertEqual(frames(whole), NAMED)
        result = unspool("stack", "--core", "core", "--exe", "other.debug")
        self.assertEqual(frames(result.stdout), ["???"] * 3)
        self.assertRegex(result.stderr, r"\A.*other.debug: its build ID.*\n\Z")

    def test_a_walk_finds_debug_frame_in_a_folder_that_the_user_names(self):
        self.make("-fno-asynchronous-unwind-tables", "-gz")
        self.dump_core()
        self.keep("debug", "kept/anything")
        result = unspool("stack", "--json", "--raw", "--core", "core", "--local", "kept")
        self.assertEqual(re.findall(r'"method": ?"([^"]*)"', result.stdout)[1:4], ["cfi"] * 3)

    def test_breakpad_symbols_in_a_debug_folder_serve_a_crash_report(self):
        self.make()
        identifier = uuid.UUID(bytes_le=bytes.fromhex(build_id("app"))[:16]).hex.upper() + "0"
        start = symbol_address("forms/whole", "parse")
        Path("store/app", identifier).mkdir(parents=True)
        symbols = Path("store/app", identifier, "app.sym")
        symbols.write_text(f"MODULE Linux x86_64 {identifier} app\nFILE 0 kept.c\n"
                           f"FUNC {start:x} 4 0 kept\n{start:x} 4 7 0\nPUBLIC {start + 4:x} 0 last\n")
        report = unspool("run", "--", "./app", env={**os.environ, "UNSPOOL_DEBUG_PATH": "store"})
        self.assertEqual(frames(report.stderr, 2), ["kept kept.c:7", "last"])
        # Here there is no module to say where the last symbol's section ends.
        end = start + 4 + limit("BREAKPAD_LAST_PUBLIC_SIZE")
        chains = self.answers(symbols, [start, end - 1, end])
        self.assertEqual([chain[0][0] for chain in chains], ["kept", "last", "??"])

    def test_a_perf_map_names_code_in_a_crash_report_and_as_a_file(self):
        run("gcc", "-xc", "-", "-o", "jit", text=r"""
            #include <stdio.h>
            #include <sys/mman.h>
            #include <unistd.h>
            int main(void) {
                char path[64], *code = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                sprintf(path, "/tmp/perf-%d.map", getpid());
                FILE *map = fopen(path, "wx");
                fprintf(map, "%p 1000 older\n%p 10 newer\n", code, code);
                printf("%s %p\n", path, code);
                fflush(NULL);
                ((void (*)(void))code)();
            }""")
        result = unspool("run", "--", "./jit")
        path, code = result.stdout.split()
        self.addCleanup(os.remove, path)
        self.assertEqual(frames(result.stderr, 1), ["newer"])
        chains = self.answers(path, [int(code, 16) + offset for offset in (0, 0x10, 0x1000)])
        self.assertEqual([chain[0][0] for chain in chains], ["newer", "older", "??"])

    def test_an_offset_may_count_from_the_load_base_of_a_program_with_fixed_addresses(self):
        self.make("-no-pie")
        base = int(re.search(r"LOAD +\S+ (\S+)", run("readelf", "-lW", "app").stdout)[1], 16)
        address = symbol_address("forms/whole", "parse")
        for offset in address, address - base:
            log = f"#0: ???[forms/whole +{offset:#x}]\n"
            self.assertEqual(frames(unspool("fix", text=log).stdout), NAMED[:1])
            self.assertEqual(self.addr2line("-se", "forms/whole", f"+{offset:#x}").stdout, "app.c:1\n")

    def test_a_folder_past_the_limit_is_read_in_part(self):
        self.make()
        self.keep("debug", "kept/shallow")
        Path("kept/deep").mkdir()
        for number in range(limit("FOLDER_ENTRIES_MAX")):
            if number % 30000 == 0:  # A file can have only so many links.
                os.mkfifo(f"pipe{number}")
            os.link(f"pipe{number - number % 30000}", f"kept/deep/{number}")
        log = f"#0: ???[app +{symbol_address('forms/whole', 'parse'):#x}]\n"
        result = unspool("fix", "-l", "kept", text=log)
        self.assertEqual(frames(result.stdout), NAMED[:1])
        self.assertRegex(result.stderr, r"\A.*kept: the rest of the folder is past a limit.*\n\Z")

    def test_names_are_not_lost_to_debug_data_under_a_memory_cap(self):
        """The unit's DWARF takes 40 MB when it is decoded, and the symbols come after it."""
        fillers = "".join(f".type filler_{i}, @function\nfiller_{i}: nop\n.size filler_{i}, 1\n"
                          for i in range(30000))
        Path("filler.s").write_text(f"{fillers}.section .debug_info\n.zero 40000000\n"
                                    '.section .note.GNU-stack,"",@progbits\n')
        self.make("filler.s", "-Wl,--compress-debug-sections=zlib")
        addresses = [hex(symbol_address("forms/whole", "parse"))] + ["filler_7"] * 9
        for mebibytes in range(38, 54):
            result = run("sh", "-c", f'ulimit -v {mebibytes << 10}; exec "$@"', "sh", UNSPOOL, "addr2line",
                         "-fe", "forms/whole", *addresses)
            self.assertEqual(result.stdout.splitlines()[::2], ["parse"] + ["filler_7"] * 9, mebibytes)


class Walks(Case):
    def link(self, *flags):
        run("gcc", "-O1", f"-I{INCLUDE}", "-Wl,-z,now", HERE / "walker.c", *flags,
            BUILD / "static/libunspool.a", "-o", "walker")

    def test_the_debug_path_of_a_symbolizer_serves_walks_within_their_stack(self):
        Path("back.c").write_text("int call_back(int (*callback)(void)) { return callback() + 100; }")
        run("gcc", "-O1", "-g", "-fno-asynchronous-unwind-tables", "-shared", "-fPIC", "back.c",
            "-Wl,--build-id", "-o", "back.so")
        Path("kept").mkdir()
        run("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", "back.so", "kept/anything")
        run("strip", "back.so")
        steps = {}
        for folder in "absent", "kept":
            self.link(f'-DDEBUG_PATH="{folder}"', "./back.so")
            steps[folder], stack = map(int, run("./walker").stdout.split())
            self.assertLess(stack, 4096)
        self.assertEqual(steps["absent"], 101)
        self.assertGreater(steps["kept"], 102)

    def test_a_static_program_that_only_walks_links_no_search_and_no_decompressor(self):
        Path("back.c").write_text("int call_back(int (*callback)(void)) { return callback(); }")
        for flags, is_linked in ([], False), (['-DDEBUG_PATH=""'], True):
            self.link("-static", "back.c", *flags)
            defined = run("nm", "--defined-only", "walker").stdout.split()
            for name in "files_load_debug_frame", "files_find_code", "decoder_run", "pe_open":
                self.assertEqual(f"unspool__{name}" in defined, is_linked, name)


class Paths(Case):
    def test_a_path_from_a_mapped_prefix_opens_from_the_top_of_the_tree(self):
        for folder in "lib", "include", "build":
            Path(folder).mkdir()
        Path("include/p.h").write_text("__attribute__((noinline)) static int header(void) { return 1; }\n")
        Path("lib/p.c").write_text('#include "p.h"\nint main(void) { return header(); }\n')
        for compiler in "gcc -gdwarf-5", "gcc -gdwarf-4", "clang -gdwarf-5":
            for folder, top, source in (("lib", "..", "p.c"), ("lib", self.work, "./p.c"),
                                        ("build", self.work, self.work / "lib/p.c"),
                                        (".", ".", "lib/p.c")):
                with self.subTest(compiler=compiler, folder=folder, source=source):
                    run(*compiler.split(), f"-ffile-prefix-map={self.work}=.", f"-I{top}/include", source,
                        "-o", self.work / "p", cwd=folder)
                    log = "".join(f"#0: ???[p +{symbol_address('p', name):#x}]\n"
                                  for name in ("main", "header"))
                    paths = re.findall(r"\((.*):\d+\)", unspool("fix", text=log).stdout)
                    self.assertEqual(paths[0], "./lib/p.c")
                    self.assertTrue(os.path.samefile(paths[1], "include/p.h"), paths[1])
                    address = hex(symbol_address("p", "main"))
                    self.assertEqual(self.addr2line("-e", "p", address).stdout,
                                     run("llvm-addr2line-14", "-e", "p", address).stdout)

    def test_a_prefix_may_be_mapped_to_nothing(self):
        for folder in "lib", "build":
            Path(folder).mkdir()
        Path("lib/p.c").write_text("int main(void) { return 0; }\n")
        for compiler in "gcc", "clang":
            run(compiler, "-g", f"-ffile-prefix-map={self.work}/=", self.work / "lib/p.c",
                "-o", self.work / "p", cwd="build")
            log = f"#0: ???[p +{symbol_address('p', 'main'):#x}]\n"
            self.assertEqual(unspool("fix", text=log).stdout, "#0: main (lib/p.c:1)\n")


if __name__ == "__main__":
    unittest.main(verbosity=2)
