"""Past each limit the command says so, in 256 MiB of address space."""
import json
import lzma
import os
import re
import resource
import shutil
import signal
import string
import struct
import unittest
from pathlib import Path

from inputs import (CODE, CXX, HERE, UNSPOOL, WORK, assembled, breakpad_folder, build, eventlog,
                    function_with_cfi, gcore, library_with_dies, run, started, subject)
from project import CPU_SECONDS, limit

MIB = 1 << 20
DIGITS = string.digits + string.ascii_uppercase


def unspool(*arguments, space=256 * MIB, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (space, space))

    # With no folder of debug files, no time goes on decompressing libc's.
    return run(UNSPOOL, *arguments, preexec_fn=cap, cwd=WORK,
               env={**os.environ, "UNSPOOL_DEBUG_PATH": WORK}, **options)


def only_thread(*arguments, **options):
    (thread,) = json.loads(unspool("stack", "--json", *arguments, **options).stdout)["threads"]
    return thread


def crash_report(*arguments):
    return unspool("run", *arguments, status=-signal.SIGABRT).stderr


class Tables(unittest.TestCase):
    def test_endless_expressions(self):
        for mode in "loop", "pile":
            with started(subject(), mode) as child:
                thread = only_thread(child.pid)
            self.assertEqual(thread["stop"], "past a limit")
            self.assertEqual(thread["frames"][-1]["function"], f"endless_{mode}")

    def check_cfi(self, directive, most):
        def table(count):
            return function_with_cfi("; ".join(directive.format(100 + n) for n in range(count)))

        self.assertTrue(unspool("cfi", table(most)).stdout)
        for count in most + 2, 10 * most:
            self.assertIn("past a limit", unspool("cfi", table(count), status=1).stderr)

    def test_remembered_states(self):
        self.check_cfi(".cfi_remember_state", limit("CFI_REMEMBERED_STATES_LIMIT"))

    def test_registers_in_a_row(self):
        # The return address may have a rule too.
        self.check_cfi(".cfi_undefined {}", limit("CFI_LISTED_COLUMNS_LIMIT") - 1)

    def test_a_long_cie(self):
        """Rules that come before any code go in the CIE, at two bytes each."""
        def table(count):
            return assembled("cie", f".cfi_startproc; .rept {count}; .cfi_undefined 3; .endr; nop; .cfi_endproc")

        most = limit("CFI_CIE_SIZE_LIMIT") // 2
        self.assertTrue(unspool("cfi", table(most - 18)).stdout)
        self.assertIn("bad CFI", unspool("cfi", table(most), status=1).stderr)

    def test_segments_searched(self):
        """The first segment is repeated, and no header locates the table."""
        path = assembled("bare", ".cfi_startproc; nop; .cfi_endproc", "-Wl,--no-eh-frame-hdr,-z,separate-code")
        image = bytearray(path.read_bytes())
        (count,) = struct.unpack_from("<H", image, 56)
        table = image[64:64 + 56 * count]
        last = limit("SEARCHED_SEGMENTS_LIMIT")
        for place in last, last + 1:
            repeats = place - 3  # The headers and the code come before it anyway.
            struct.pack_into("<QQ", image, 32, len(image), 0)  # e_phoff, e_shoff
            struct.pack_into("<HHHH", image, 56, count + repeats, 0, 0, 0)  # e_phnum on
            path.write_bytes(image + table[:56] * repeats + table)
            self.assertEqual(bool(unspool("cfi", path, status=int(place > last)).stdout), place == last)

    def test_a_long_build_id(self):
        digits = bytes(range(100)).hex()
        with started(build("long-id", HERE / "subject.c", f"-Wl,--build-id=0x{digits}")) as child:
            frame = next(frame for frame in only_thread(child.pid)["frames"] if frame.get("function") == "rest")
        self.assertEqual(frame["build_id"], digits[:2 * limit("UNSPOOL_BUILD_ID_MAX")])


class Names(unittest.TestCase):
    def test_mini_debug_info(self):
        packer = lzma.LZMACompressor(preset=0)
        size = limit("MINI_DEBUG_INFO_SIZE_MAX") + MIB
        bomb = b"".join(packer.compress(bytes(MIB)) for _ in range(size // MIB)) + packer.flush()
        (WORK / "bomb").write_bytes(bomb)
        library = assembled("mini", f'nop; .section .gnu_debugdata; .incbin "{WORK}/bomb"')
        result = unspool("addr2line", "-j", ".text", "-e", library, "0")
        self.assertEqual(result.stdout, "??:0\n")
        self.assertIn(".gnu_debugdata is past a limit", result.stderr)

    def test_lines_of_input(self):
        for size in limit("FIX_LINE_MAX") + 1, 20 * limit("FIX_LINE_MAX"):
            line = f"#01: ???[{UNSPOOL} +0x1] ".ljust(size, "x")
            self.assertTrue(unspool("fix", input=line).stdout == line)
        query = "1\n".rjust(limit("QUERY_LENGTH_MAX"), "0")
        self.assertEqual(unspool("addr2line", "-e", UNSPOOL, input=query).stdout, "??:0\n")
        self.assertIn("limit", unspool("addr2line", "-e", UNSPOOL, input="0" + query, status=1).stderr)

    def test_nesting_in_a_breakpad_file(self):
        folder = breakpad_folder(["INLINE_ORIGIN 0 inner\nFUNC 10 10 0 outer\n",
                                  *(f"INLINE {depth} 1 0 0 10 10\n" for depth in range(100000))])
        lines = unspool("fix", "-b", folder, input="#01: ???[absent +0x11]\n").stdout.splitlines()
        self.assertEqual(len(lines), limit("BREAKPAD_NESTING_MAX") + 1)
        self.assertIn("outer", lines[-1])

    def test_a_long_printed_frame(self):
        folder = breakpad_folder([f"FUNC 10 10 0 {'n' * MIB}\n10 10 7 0\n"])
        line = unspool("fix", "--full-names", "-b", folder, input="#01: ???[absent +0x11]\n").stdout
        self.assertRegex(line, r"\A#01: n+\.\.\. \(file.c:7\)\n\Z")
        self.assertIn(limit("UNSPOOL_LINE_MAX") - len(line.removeprefix("#01: ")), range(192))

    def function_in(self, library):
        return unspool("fix", input=f"#01: ???[{library} +{CODE:#x}]").stdout[5:].rsplit(" (", 1)[0]

    def test_parts_of_a_name(self):
        most = limit("DWARF_SCOPES_MAX") - 1
        for depth, start in (most, ""), (most + 2, "...::"), (1000, "...::"):
            library = library_with_dies('.byte 4; .asciz "n"\n' * depth +
                                        '.byte 2; .asciz "f"; .quad code; .byte 1' + ", 0" * (depth + 2))
            self.assertEqual(self.function_in(library), start + "n::" * most + "f")

    def demangle_doublings(self, *counts):
        """In each function, each parameter's type holds the one before it twice."""
        names = [f"_Z1{letter}1pIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in DIGITS[:count])
                 for letter, count in zip("fghijk", counts)]
        library = assembled("mangled", "; ".join(
            f".type {name}, %function; {name}: nop; .size {name}, .-{name}" for name in names))
        symbols = dict(line.split()[::-2] for line in run("nm", library).stdout.splitlines())
        result = unspool("addr2line", "-Cfe", library, *(symbols[name] for name in names))
        return [name[:8] for name in result.stdout.splitlines()[::2]], result.stderr

    def test_a_long_demangled_name(self):
        doublings = limit("DEMANGLED_SIZE_MAX").bit_length() - 5  # One parameter is over 16 bytes.
        self.assertEqual(self.demangle_doublings(doublings - 2, doublings)[0], ["f(p<int,", "_Z1g1pIi"])

    def test_names_that_would_take_hours_to_demangle(self):
        names, _ = self.demangle_doublings(36, 1, 36, 36, 1)
        self.assertEqual(names, ["_Z1f1pIi", "g(p<int,", "_Z1h1pIi", "_Z1i1pIi", "j(p<int,"])


class Processes(unittest.TestCase):
    def test_frames(self):
        most, largest = limit("UNSPOOL_PRINT_FRAMES"), limit("LARGEST_MAX_FRAMES")
        with started("prlimit", f"--stack={64 * MIB}:", subject(), "deep", most + 10) as child:
            self.assertRegex(unspool("stack", "--raw", child.pid).stdout[-300:], f"(?s)#{most - 1}\\b.*frame limit")
            refusal = unspool("stack", "--max-frames", largest + 1, child.pid, status=2)
        self.assertIn(str(largest), refusal.stderr)

    def test_pages_of_a_stack(self):
        pages = limit("THREAD_PAGES_LIMIT")
        with started("prlimit", f"--stack={128 * MIB}:", subject(), "deep", pages + 500, 4096) as child:
            result = unspool("stack", "--raw", child.pid)
        self.assertRegex(result.stdout[-200:], rf"#{pages // 1000}\d{{3}}: .*\n\.\.\. the walk stopped: end of the stack copy")

    def test_a_cores_lists_of_files(self):
        most = limit("LOADED_FILES_LIMIT")
        with started(subject(), "absent", most + 100) as child:
            core = gcore(child)
        image = bytearray(core.read_bytes())
        kind = image.rindex(b"ELIFCORE\0")
        image[kind:kind + 4] = b"NONE"
        core.write_bytes(image)
        absent = re.findall(r"/absent/(\d+)", unspool("stack", "--core", core).stderr)
        self.assertEqual(absent[-1], str(most))

        size = limit("FILES_NOTE_LIMIT") + 1
        image[kind - 4:kind + 4] = struct.pack("<I4s", size, b"ELIF")
        struct.pack_into("<Q", image, 64 + 32, 2 * size)  # The notes are the first segment.
        core.write_bytes(image)
        os.truncate(core, len(image) + 2 * size)
        self.assertIn("past a limit", unspool("stack", "--core", core, status=1).stderr)

    def test_objects_registered_for_gdb(self):
        assembled("object", ".type generated, %function; generated: .zero 64; .size generated, 64", "-Wl,-N")
        most, largest = limit("ENTRIES_LIMIT"), limit("OBJECT_SIZE_LIMIT")
        for count, size, is_named in (most, largest, True), (most + 1, MIB, False), (1, largest + 1, False):
            with started(subject(), "gdb", count, size) as child:
                self.assertEqual(": generated" in unspool("stack", child.pid).stdout, is_named)

    def test_a_perf_map(self):
        with started(subject(), "generated") as child:
            path = Path(f"/tmp/perf-{child.pid}.map")
            self.addCleanup(path.unlink)
            longest = limit("PERF_MAP_LINE_LIMIT")
            for length, name in (longest, ": later"), (longest + 1, ": earlier"):
                path.write_text(f"{CODE:x} 40 earlier\n" + f"{CODE:x} 40 later".ljust(length - 1, "x") + "\n")
                self.assertIn(name, unspool("stack", child.pid).stdout)
            os.truncate(path, limit("PERF_MAP_SIZE_LIMIT") + 1)
            result = unspool("stack", child.pid)
        self.assertIn("ignored: larger than 1 GiB", result.stderr)
        self.assertNotIn("earlier", result.stdout)


class Reports(unittest.TestCase):
    def test_threads_in_a_crash_report(self):
        count = limit("UNSPOOL_CRASH_THREADS_MAX") + 6
        self.assertRegex(crash_report("--all-threads", "--", subject(), "crash", count), r"\b6 more threads")

    def test_modules_in_a_crash_report(self):
        library = build("relay.so", HERE / "subject.c", "-shared", "-fPIC", "-s", "-Wl,--build-id")
        count = limit("LISTED_MODULES_MAX") + 2
        for number in range(1, count + 1):
            shutil.copy(library, WORK / f"relay{number}.so")
        report = crash_report("--", subject(), "libraries", count)
        self.assertEqual(len(set(re.findall(r"relay\d+\.so \(BuildId: ", report))), count)

    def test_frames_of_a_throw(self):
        (WORK / "throw.cc").write_text("void f(int n) { if (n == 0) throw n; f(n - 1); } int main() { f(200); }")
        report = crash_report("--", build("throw", WORK / "throw.cc", "-O0", compiler=CXX))
        last = limit("THROW_FRAMES_MAX") - 1
        self.assertIn(f"to #{last} repeat the frame above\n... the walk stopped: frame limit", report)

    def test_damaged_blocks(self):
        damaged = eventlog.block([b"\x77" * 10])
        whole = eventlog.block([eventlog.event("frame", 1, 1, 0, 0, 1), eventlog.sample(1, 1)])
        most = limit("DAMAGED_BLOCKS_MAX")
        for count, samples in (most - 1, "1 sample,"), (most, "no samples"):
            (WORK / "log").write_bytes(eventlog.header() + damaged * count + whole + eventlog.END)
            self.assertRegex(unspool("report", "log").stdout, f"(?s){samples}.* in no whole block")

    def test_sampling_frequency(self):
        most = limit("FREQUENCY_MAX")
        self.assertIn(str(most), unspool("record", "-F", most + 1, "-o", "log", "--", "true", status=2).stderr)


unittest.main()
