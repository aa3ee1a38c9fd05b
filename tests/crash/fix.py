"""`unspool fix` on frames whose right answers the compiler and the sources give."""
import json
import random
import re
import shutil
import subprocess
import unittest
import uuid
from functools import partial

from harness import CC, UNSPOOL, WORK, TestCase, build, frames, place, run
from project import limit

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
        for piece in "#1: +0x1)", "(", " +0x1]", "\x1b[1", "#", "#1 pc 1 <(", '["\\n', "[1+1]":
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


class Embedded(Fixing):
    """Reports that a logger has put on one line."""
    REPORT = f"crash\nmodule {LOGGER} (BuildId: %s)\n  #01: {RAW}\n  #02: {RAW}\nend"
    NAMED = REPORT.replace(f"#01: {RAW}", f"#01: {INNER}\n  #01: {OUTER}").replace(
        f"#02: {RAW}", f"#02: {INNER}\n  #02: {OUTER}")
    LOGGERS = (
        lambda text: json.dumps({"level": 'a "b" \\', "stack": text, "n": [1]}),
        lambda text: json.dumps({"stack": text}).replace("/", "\\/").replace("\\n", "\\u000a", 1),
        lambda text: "12:00 app " + json.dumps({"log": json.dumps({"stack": text}) + "\n"}),
        lambda text: f'  "stack": {json.dumps(text)},',
        lambda text: f"level=error stack={json.dumps(text)} n=1",
        lambda text: "Jan  1 host app[7]: " + text.replace("\n", "#012"),
        repr,
    )

    def test_every_frame_is_named_and_the_build_is_checked(self):
        for logger in self.LOGGERS:
            text = self.fix(logger(self.REPORT % build_id(LOGGER)) + "\n")
            self.assertEqual(text.replace("\\/", "/"),
                             logger(self.NAMED % build_id(LOGGER)).replace("\\/", "/") + "\n")
            self.assert_unchanged(logger(self.REPORT % build_id(FIXED)), warnings=1)

    def test_frames_with_any_other_separator(self):
        self.assertEqual(self.fix(f"#01: {RAW} | #02: {RAW}\n"),
                         f"#01: {INNER} #01: {OUTER} | #02: {INNER} #02: {OUTER}\n")
        self.assertEqual(self.fix(f"#012: {RAW}"), f"#012: {INNER}\n#012: {OUTER}")

    def test_an_array_of_glibc_frames(self):
        lines = run(LOGGER, "descriptor").stdout.splitlines()
        self.assertEqual(json.loads(self.fix(json.dumps(lines)))[1], f"#01: {INNER}\n#01: {OUTER}")

    def test_paths_and_names_are_escaped_as_the_string_needs(self):
        odd = WORK / 'é😀"\\n'
        name = "_Zli3_pxy"
        run("objcopy", "-g", f"--redefine-sym=main={name}", LOGGER, odd)
        raw = f"\x1b[1m#01: ???[\x1b[32m{odd}\x1b[m +0x{OFFSET}]"
        named = f'\x1b[1m#01: operator"" _px(unsigned long long) ({odd} +0x{OFFSET})\x1b[32m\x1b[m'
        self.assertEqual(json.loads(self.fix(json.dumps({"log": raw}))), {"log": named})
        self.assertEqual(json.loads(f'"{self.fix(json.dumps(raw)[1:-1], "-j")}"'), named)

    def test_strings_nest_only_so_deep(self):
        """Deeper than the limit, a frame may stay raw, but the line stays JSON."""
        raw, named = f"#01: {RAW}", f"#01: {OUTER}"
        for depth in range(1, 10):
            raw, named = json.dumps([raw]), json.dumps([named])
            text = self.fix(raw, "--one-line")
            self.assertIsInstance(json.loads(text), list)
            self.assertTrue(text == named or depth > limit("FIX_JSON_DEPTH_MAX"))

    def test_long_names_are_short_only_for_people(self):
        name = "_Z1fI" + "St6vectorI9some_typeE" * 20 + "Evv"
        whole = run("c++filt", name).stdout.strip()
        run("objcopy", "-g", f"--redefine-sym=main={name}", LOGGER, WORK / "long")
        raw = f"#01: ???[{WORK}/long +0x{OFFSET}]"
        self.assertIn("#01: void f<...>() (", self.fix(raw))
        self.assertIn(whole, self.fix(raw, "--full-names"))
        self.assertIn(whole, self.fix(json.dumps([raw])))


def code_segment(path):
    """The offset, address and size."""
    fields = re.search(r"LOAD +(\S+) (\S+) \S+ \S+ (\S+) R E", run("readelf", "-lW", path).stdout)
    return [int(field, 16) for field in fields.groups()]


def address_of(function, path, *options):
    symbols = run("nm", "--without-symbol-versions", *options, path).stdout
    return int(re.search(rf"^(\w+) \w {function}$", symbols, re.M)[1], 16)


class Systems(Fixing):
    LLD = build(CC, "logger.c", "by-lld", "-fuse-ld=lld")  # Its addresses are not its offsets.
    LIBC = re.search(r"/\S*/libc\.so\.6", run("ldd", LOGGER).stdout)[0]

    def kernel_lines(self, path, address, extra_size=0):
        offset, start, size = code_segment(path)
        bias = 0 if path == FIXED else 0x55d0_0000_0000
        first, last = bias + start & -4096, bias + start + size + 4095 & -4096
        pc, name = bias + address, str(path).split("/")[-1]
        mapping = f"{first:x}+{last - first + extra_size:x}]"
        return [f"[1.5] a[7]: segfault at 0 ip {pc:016x} sp 00007ffd00000000 error 4 in {name}[{mapping}",
                f"traps: a[7] general protection fault ip:{pc:x} sp:7ffd0 error:0 in {name}[{mapping}",
                f"a[7]: unhandled exception: DABT in {name}[{address - start + offset:x},{mapping}"]

    def test_the_kernel(self):
        for program in LOGGER, FIXED, self.LLD:
            for line in self.kernel_lines(program, address_of("fault", program)):
                text = self.fix(f"{line} likely on CPU 0\n", "-l", program.parent)
                self.assertRegex(text, rf"\A{re.escape(line)} at fault \(.*logger.c:\d+\) likely on CPU 0\n\Z")
                self.assert_unchanged(text, "-l", program.parent)

    def test_the_kernel_names_a_library_of_this_system_only_if_its_size_fits(self):
        address = address_of("abort", self.LIBC, "-D")
        for line in self.kernel_lines(self.LIBC, address):
            self.assertIn("abort (", self.fix(line))
        for line in self.kernel_lines(self.LIBC, address, extra_size=0x30000):
            self.assert_unchanged(line, warnings=1)

    def test_android(self):
        start, ours = f"F DEBUG :   #03 pc {int(OFFSET, 16):016x}  ", f"(BuildId: {build_id(LOGGER)})"
        for rest in (f"/data/app/logger {ours}", f"/gone/logger (f(int)+28) {ours}", "/gone/logger",
                     f"/data/base.apk!lib/logger (offset 0x4000) (main+4) {ours}"):
            self.assertEqual(self.fix(f"{start}{rest}\r\n", "-l", LOGGER.parent),
                             f"F DEBUG :   #03: {INNER}\r\nF DEBUG :   #03: {OUTER}\r\n")
        self.assert_unchanged(f"{start}/gone/logger (BuildId: {'12' * 20})", "-l", LOGGER.parent,
                              warnings=1)
        self.assert_unchanged(f"{start}<anonymous:7f00>\n{start}[vdso]\n")

    def test_a_build_id_counts_however_it_is_set_off(self):
        frame = f"#03 pc {OFFSET}  {LOGGER.name}"
        for line in (f"{frame} (main+4)  (BuildId: %s)", f"{frame}\t(main+4)\t(BuildId:\t%s)",
                     f"{frame} (cut_short(int, ch... (BuildId: %s)",
                     f"#3 0x55d0 ({LOGGER}+0x{OFFSET})   (BuildId: %s)",
                     f"[module 7] module {LOGGER}  (BuildId: %s)\n#03: {RAW}"):
            text = self.fix(line % build_id(LOGGER), "-1", "-l", LOGGER.parent)
            self.assertEqual(text.splitlines()[-1], f"#03: {OUTER}")
            self.assert_unchanged(line % ("12" * 20), "-l", LOGGER.parent, warnings=1)

    def test_brackets_that_never_close_take_linear_time(self):
        self.assert_unchanged("#1 pc 1 /no/such (" * 50000, warnings=1)

    def test_tombstones_in_quotes(self):
        frame = f"#03 pc {OFFSET}  /data/Jo's/logger"
        for form in "> `{0}`", "['{0}', '{0}']":
            self.assertEqual(self.fix(form.format(frame), "-1", "-l", LOGGER.parent),
                             form.format(f"#03: {OUTER}"))

    def test_tabs_in_place_of_spaces(self):
        for line in (f"#03 pc {OFFSET} /data/logger (main+4)", f"#0 0x55d0 n/a (logger + 0x{OFFSET})",
                     self.kernel_lines(LOGGER, int(OFFSET, 16))[0]):
            self.assertIn(OUTER, self.fix(line.replace(" ", "\t"), "-l", LOGGER.parent))

    def test_a_colour_between_a_tab_and_what_ends_a_path(self):
        self.assertIn(OUTER, self.fix(f"#03 pc {OFFSET} /data/logger\t\033[1m(main+4)", "-l", LOGGER.parent))

    def test_spaces_as_a_web_page_has_them(self):
        line = f"#03 pc {OFFSET}  /data/logger (main+4) (BuildId: {build_id(LOGGER)})"
        self.assertEqual(self.fix(line.replace(" ", "\xa0"), "-1", "-l", WORK), f"#03: {OUTER}")
        path = shutil.copy(LOGGER, WORK / "no\xa0break")
        self.assertEqual(self.fix(f"#03: ???[{path} +0x{OFFSET}]", "-1"), f"#03: {OUTER}")

    def test_systemd(self):
        stack = (f"#0  0x000055d000001000 n/a (logger + 0x{OFFSET})\n"
                 f"#1  0x000055d000001000 main (logger + 0x{int(OFFSET, 16) + 1:x})\n"
                 "#2  0x0000000000000000 n/a (n/a + 0x0)\n")
        named = f"#00: {INNER}\n#00: {OUTER}\n#01: {INNER}\n#01: {OUTER}\n" + stack.splitlines(True)[2]
        for note, options in ((f"  Executable: {LOGGER}\n", ()),
                              (f"Module {LOGGER} with build-id {build_id(LOGGER)}\n", ()),
                              (f"Found module logger with build-id: {build_id(LOGGER)}\n", ("-l", WORK))):
            for newline in "\n", "#012":
                self.assertEqual(self.fix((note + stack).replace("\n", newline), *options),
                                 (note + named).replace("\n", newline))
        self.assert_unchanged(f"Module {LOGGER} with build-id {build_id(FIXED)}\n{stack}", warnings=1)

    def test_systemd_counts_from_where_a_module_is_loaded(self):
        base = int(re.search(r"LOAD +\S+ (\S+)", run("readelf", "-lW", FIXED).stdout)[1], 16)
        line = f"#0  0x0000000000401000 n/a (fixed + 0x{address_of('fault', FIXED) - base:x})"
        self.assertIn("#00: fault (", self.fix(line, "-l", WORK))


class FixStacks(TestCase):
    LINK = WORK / "fix-stacks"
    LINK.symlink_to(UNSPOOL)

    def test_each_line_gets_one_line_in_that_tool_s_punctuation(self):
        run("strip", "-g", "-o", WORK / "bare", LOGGER)
        for options, (left, right) in ([], "()"), (["-j"], "()"), (["-b", WORK], "[]"):
            command = ["timeout", "60", self.LINK, *options]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL, text=True, bufsize=1) as process:
                for line, answer in {
                    f"a#9999: {RAW}b": f"a#9999: main {left}{at('main')}{right}b",
                    f"#1: f[{WORK}/bare +0x{OFFSET}]": f"#1: main {left}{WORK}/bare + 0x{OFFSET}{right}",
                    f"#1: f[{LOGGER} +0x00FFFFFF]": f"#1: f {left}{LOGGER} + 0xffffff{right}",
                    r"#1: ???[c:\no\\such +0x0]": rf"#1: ??? {left}c:\no\\such + 0x0{right}",
                    f"#1: ???({LOGGER} +0x{OFFSET})": None,
                    f"{LOGGER}(+0x{OFFSET}) [0x55d0]": None,
                    "": None,
                }.items():
                    process.stdin.write(line + "\n")
                    self.assertEqual(process.stdout.readline(), (answer or line) + "\n")

    def test_one_line_keeps_our_punctuation(self):
        result = run(UNSPOOL, "fix", "--one-line", input=f"#01: {RAW}\n#02: ???[{LOGGER} +0x1]\n")
        self.assertEqual(result.stdout, f"#01: {OUTER}\n#02: ???[{LOGGER} +0x1]\n")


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
