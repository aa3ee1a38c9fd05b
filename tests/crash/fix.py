"""`unspool fix` on frames whose right answers the compiler and the sources give."""
import random
import re
import shutil
import subprocess
import unittest
import uuid
from functools import partial

from harness import CC, UNSPOOL, WORK, TestCase, build, frames, place, run

at = partial(place, "logger.c")
(WORK / "a b [1] (2)").mkdir()
LOGGER = build(CC, "logger.c", "a b [1] (2)/logger")
FIXED = build(CC, "logger.c", "fixed", "-no-pie", "-rdynamic")
OFFSET = run(LOGGER, "offset").stdout.strip()
RAW = f"???[{LOGGER} +0x{OFFSET}]"
INNER = f"parse_digit ({at('parse_digit')}) [inlined]"
OUTER = f"main ({at('main')})"


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


class Fixing(TestCase):
    def fix(self, text, *options, warnings=0):
        result = run(UNSPOOL, "fix", *options, text=False,
                     input=text.encode(errors="surrogateescape"))
        self.assertEqual(result.returncode, 0)
        self.warnings = result.stderr.decode().splitlines()
        self.assertEqual(len(self.warnings), warnings, self.warnings)
        return result.stdout.decode(errors="surrogateescape")

    def assert_unchanged(self, text, *options, warnings=0):
        self.assertEqual(self.fix(text, *options, warnings=warnings), text)


class Frames(Fixing):
    def test_text_around_a_frame_stays_on_each_line(self):
        for before, after in (("", ""), ("run #3: [4] ", " (x+0x1] \udcff\0 end"),
                              ("\udce9\0\x1b[31m", "\x1b[0m"), ("thread[0x1f] ", "")):
            for ending in "\n", "\r\n", "\r":
                self.assertEqual(self.fix(f"{before}#01: {RAW}{after}{ending}"),
                                 f"{before}#01: {INNER}{after}{ending}"
                                 f"{before}#01: {OUTER}{after}{ending}")

    def test_a_byte_order_mark_comes_once_and_no_ending_is_added(self):
        self.assertEqual(self.fix(f"\ufeff#7: {RAW}"), f"\ufeff#7: {INNER}\n#7: {OUTER}")

    def test_other_spellings_of_a_frame(self):
        for raw in (f"???[{LOGGER} +0x000{OFFSET.upper()}]", f"operator[](int)[{LOGGER} +0x{OFFSET}]",
                    f"f(int) ({LOGGER} +0x{OFFSET})", f"main ({LOGGER} + 0x{OFFSET})"):
            self.assertEqual(frames(self.fix(f"#01: {raw}\n")), [f"#01: {INNER}", f"#01: {OUTER}"])

    def test_colour_inside_a_frame(self):
        text = self.fix(f"\x1b[1m#01:\x1b[0m ???[\x1b[32m{LOGGER}\x1b[m +0x{OFFSET}] x\n")
        self.assertEqual(text.splitlines()[1], f"\x1b[1m#01:\x1b[0m {OUTER}\x1b[32m\x1b[m x")

    def test_all_else_passes_byte_for_byte(self):
        noise = random.Random(1).randbytes(200000).decode(errors="surrogateescape")
        self.assert_unchanged(f"x{noise}\n#01: {OUTER}\narray[0x10]\n#01: ???[{LOGGER} +0x1]\n"
                              f"#01: ???[{LOGGER} +0x{'f' * 17}]\n#02: ???[0x0]\n{RAW}\n\r\r\n")

    def test_long_lines_pass_in_linear_time_and_the_next_is_fixed(self):
        for piece in "#1: +0x1)", "(", " +0x1]", "\x1b[1", "#":
            for size in 1000000, 3000000:
                line = piece * (size // len(piece)) + "\n"
                self.assertTrue(self.fix(f"{line}#01: {RAW}\n") ==
                                f"{line}#01: {INNER}\n#01: {OUTER}\n")

    def test_the_limit_is_on_a_line_whatever_ends_it(self):
        longest = " " * (2**20 - len(f"#01: {RAW}"))
        for ending in "\n", "\r\n", "\r":
            for before in f"50%{ending}" * 400000, "x" * 3000000 + ending:
                self.assertTrue(self.fix(f"{before}#01: {RAW}{ending}") ==
                                f"{before}#01: {INNER}{ending}#01: {OUTER}{ending}")
            self.assertTrue(self.fix(f"{longest}#01: {RAW}{ending}").endswith(OUTER + ending))
            overlong = f" {longest}#01: {RAW}{ending}"
            self.assertTrue(self.fix(overlong) == overlong)

    def test_a_log_is_not_appended_to_itself(self):
        log = WORK / "own.log"
        log.write_text("once\n")
        with log.open("a") as output:
            result = run("prlimit", "--fsize=1000", UNSPOOL, "fix", log, stdout=output)
        self.assertEqual((result.returncode, log.read_text()), (1, "once\n"))
        self.assertIn("is also the output", result.stderr)

    def test_a_failed_write_gives_its_cause(self):
        with open("/dev/full", "w") as output:
            result = run(UNSPOOL, "fix", input="text\n", stdout=output)
        self.assertEqual(result.returncode, 1)
        self.assertIn("No space left", result.stderr)

    def test_each_line_is_answered_before_the_next_arrives(self):
        with subprocess.Popen(["timeout", "60", UNSPOOL, "fix"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True, bufsize=1) as process:
            process.stdin.write(f"#01: {RAW}\n")
            self.assertEqual(process.stdout.readline(), f"#01: {INNER}\n")

    def test_an_unreadable_module_is_warned_of_once(self):
        self.assert_unchanged(f"#01: ???[/no/such +0x10]\n#02: ???[{__file__} +0x10]\n" * 3,
                              warnings=2)
        self.assertIn("/no/such", self.warnings[0])

    def test_moved_files_are_found_by_name(self):
        text = f"#01: ???[/gone/logger +0x{OFFSET}]\n"
        self.assertIn(OUTER, self.fix(text, "--local", WORK, "--local", LOGGER.parent))

    def test_a_symbol_table_gives_a_frame_that_can_be_fixed_again(self):
        stripped = WORK / "logger"
        run("strip", "-g", "-o", stripped, LOGGER)
        text = self.fix(f"#01: ???[{stripped} +0x{OFFSET}]\n")
        self.assertEqual(text, f"#01: main ({stripped} +0x{OFFSET})\n")
        stripped.unlink()
        self.assertIn(OUTER, self.fix(text, "-l", LOGGER.parent))

    def test_another_build_is_not_used(self):
        note = f"module {LOGGER} (BuildId: %s)\n#01: {RAW}\n"
        self.assertIn(OUTER, self.fix(note % build_id(LOGGER)))
        self.assert_unchanged(note % build_id(FIXED), warnings=1)

    def test_files_are_read_and_a_missing_one_fails(self):
        (WORK / "log").write_text(f"#01: {RAW}\n")
        result = run(UNSPOOL, "fix", WORK / "none", WORK / "log")
        self.assertEqual((result.returncode, len(frames(result.stdout))), (1, 2))
        self.assertIn("none", result.stderr)


class Foreign(Fixing):
    def test_glibc(self):
        exported = build(CC, "logger.c", "exported", "-rdynamic")
        for program in LOGGER, FIXED, exported:
            text = self.fix(run(program, "descriptor").stdout)
            self.assertEqual(frames(text)[1:3], [f"#01: {INNER}", f"#01: {OUTER}"])
            text = self.fix(run(program, "strings").stdout)
            self.assertEqual(text.splitlines()[2], f"12:00:01 [bt] #01: {OUTER}!")

    def test_a_glibc_frame_in_brackets_or_quotes(self):
        for path in LOGGER, "/gone/logger":
            for before, after in "()", "[]", "<>", "{}", "``", '""':
                line = f"at {before}{path}(+0x{int(OFFSET, 16) + 1:x}) [0x55d0]{after}\n"
                self.assertEqual(self.fix(line, "-l", LOGGER.parent).splitlines()[1],
                                 f"at {before}#00: {OUTER}{after}")

    def test_the_frame_that_a_signal_interrupted_is_not_adjusted(self):
        self.assertIn(f"#02: fault ({at('fault')})", self.fix(run(LOGGER, "signal").stdout))

    def test_sanitizers(self):
        program = build(CC, "logger.c", "sanitized", "-fsanitize=address")
        log = run("setarch", "-R", program, "fault", env={"ASAN_OPTIONS": "symbolize=0"}).stderr
        self.assert_in_order(self.fix(log), f"\n    #00: fault ({at('fault')})\n",
                             f"    #01: main ({at('call_fault')})\n", "SUMMARY")
        where = f"({LOGGER}+0x{OFFSET}) (BuildId: {build_id(LOGGER)})"
        for start in "#3 0x55d0  ", "#3 0x55d0 in main ", "#3 <null> <null> ":
            self.assertEqual(self.fix(f" {start}{where}\n"), f" #03: {INNER}\n #03: {OUTER}\n")
        self.assert_unchanged(f"#3 main logger.c:5:2 {where}\n")


class Breakpad(Fixing):
    SYMBOLS = """MODULE Linux x86_64 0 app
FILE 70 hg:hg.example.org/central:dom/outer.cc:5e1f
FILE 2 /src/with space.h
INLINE_ORIGIN 0 middle(int, char)
INLINE_ORIGIN 9 inner()
INLINE_ORIGIN 3 2 filed()
INLINE_ORIGIN 4 -1 artificial()
FUNC 3000 10 0 old
INLINE 0 5 9 3000 4
INLINE 0 5 3 3004 4
INLINE 0 5 4 3008 4
3000 10 6 2
FUNC m 1000 100 0 ns::outer(void*)
INLINE 0 20 70 0 1010 8 1040 20
INLINE 1 30 2 9 1048 4
1000 10 11 70
not a record
1040 8 29 2
1048 4 40 2
PUBLIC 0 0 nowhere
PUBLIC 2000 0 exported
PUBLIC m 1000 0 twin
STACK CFI INIT 1000 100 .cfa: $rsp 8 +
"""

    def store(self, name, identifier, text):
        folder = WORK / "symbols" / name / identifier
        folder.mkdir(parents=True)
        (folder / f"{name}.sym").write_bytes(text.encode())

    def name(self, path, offset, warnings=0):
        text = self.fix(f"#0: ???[{path} +0x{offset:x}]\n", "-b", WORK / "symbols", warnings=warnings)
        return [line[4:] for line in text.splitlines()]

    def tearDown(self):
        shutil.rmtree(WORK / "symbols")

    def test_every_kind_of_record(self):
        self.store("app", "A1", self.SYMBOLS)
        self.store("dos", "A1", "\ufeff" + self.SYMBOLS.replace("\n", "\r\n"))
        for path in "/gone/app", "dos":
            for offset, want in {
                0x10: [f"???[{path} +0x10]"],
                0x100f: ["ns::outer(void*) (dom/outer.cc:11)"],
                0x1030: [f"ns::outer(void*) ({path} +0x1030)"],
                0x1047: ["middle(int, char) (/src/with space.h:29) [inlined]",
                         "ns::outer(void*) (dom/outer.cc:20)"],
                0x104b: ["inner() (/src/with space.h:40) [inlined]",
                         "middle(int, char) (/src/with space.h:30) [inlined]",
                         "ns::outer(void*) (dom/outer.cc:20)"],
                0x1100: [f"???[{path} +0x1100]"],
                0x2010: [f"exported ({path} +0x2010)"],
                0x3001: ["inner() (/src/with space.h:6) [inlined]", f"old ({path} +0x3001)"],
                0x3004: ["filed() (/src/with space.h:6) [inlined]", f"old ({path} +0x3004)"],
                0x3008: ["artificial() (/src/with space.h:6) [inlined]", f"old ({path} +0x3008)"],
                0x3010: [f"???[{path} +0x3010]"],
            }.items():
                self.assertEqual(self.name(path, offset), want)

    def test_the_build_is_chosen_by_id_and_addresses_count_from_the_first_segment(self):
        guid = uuid.UUID(bytes_le=bytes.fromhex(build_id(FIXED))[:16]).hex.upper()
        self.store("fixed", guid + "0", self.SYMBOLS)
        self.store("fixed", "0" * 33, "MODULE Linux x86_64 0 fixed\nPUBLIC 1 0 wrong\n")
        base = int(re.search(r"LOAD +\S+ (\S+)", run("readelf", "-lW", FIXED).stdout)[1], 16)
        self.assertEqual(self.name(FIXED, base + 0x1000), ["ns::outer(void*) (dom/outer.cc:11)"])
        self.assertEqual(self.name("/gone/fixed", 16, warnings=1), ["???[/gone/fixed +0x10]"])

    def test_a_damaged_file_gives_a_warning_and_the_module_is_used(self):
        self.store("logger", "A1", "<html>")
        self.assertEqual(self.name(LOGGER, int(OFFSET, 16), warnings=1), [INNER, OUTER])


unittest.main(verbosity=2)
