"""Past each limit the command says so, in a second of CPU time and 256 MiB of address space."""
import json
import lzma
import resource
import signal
import unittest

from inputs import (UNSPOOL, WORK, assembled, breakpad_folder, function_with_cfi, run, started,
                    subject)


def hurried():
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def capped():
    hurried()
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


def unspool(*arguments, **options):
    return run(UNSPOOL, *arguments, preexec_fn=capped, cwd=WORK, **options)


class Refusals(unittest.TestCase):
    def test_endless_expressions(self):
        for mode in "loop", "pile":
            with started(subject(), mode) as child:
                (thread,) = json.loads(unspool("stack", "--json", child.pid).stdout)["threads"]
            self.assertEqual(thread["stop"], "past a limit")
            self.assertEqual(thread["frames"][-1]["function"], f"endless_{mode}")

    def check_cfi(self, directive, limit):
        def table(count):
            return function_with_cfi("; ".join(directive.format(100 + n) for n in range(count)))

        self.assertTrue(unspool("cfi", table(limit)).stdout)
        for count in limit + 2, 10 * limit:
            self.assertIn("past a limit", unspool("cfi", table(count), status=1).stderr)

    def test_remembered_states(self):
        self.check_cfi(".cfi_remember_state", 64)

    def test_registers_in_a_row(self):
        self.check_cfi(".cfi_undefined {}", 255)  # The return address may have a rule too.

    def test_frames(self):
        with started(subject(), "deep", 300000) as child:
            self.assertIn("frame limit", unspool("stack", child.pid).stdout)
            refusal = unspool("stack", "--max-frames", 1 << 25, child.pid, status=2)
        self.assertIn("16777216", refusal.stderr)

    def test_threads_in_a_crash_report(self):
        """So many stacks do not fit the cap on address space, so this has only the one on time."""
        report = run(UNSPOOL, "run", "--all-threads", "--", subject(), "crash", 1030,
                     status=-signal.SIGABRT, preexec_fn=hurried)
        self.assertRegex(report.stderr, r"\b6 more threads")

    def test_mini_debug_info(self):
        packer = lzma.LZMACompressor(preset=0)
        bomb = b"".join(packer.compress(bytes(1 << 20)) for _ in range(129)) + packer.flush()
        (WORK / "bomb").write_bytes(bomb)
        library = assembled("mini", f'nop; .section .gnu_debugdata; .incbin "{WORK}/bomb"')
        result = unspool("addr2line", "-j", ".text", "-e", library, "0")
        self.assertEqual(result.stdout, "??:0\n")
        self.assertIn(".gnu_debugdata is past a limit", result.stderr)

    def test_lines_of_input(self):
        line = "#01: ???[absent +0x1] " * 1000000
        self.assertTrue(unspool("fix", input=line).stdout == line)
        self.assertIn("limit", unspool("addr2line", "-e", UNSPOOL, input=line, status=1).stderr)

    def test_nesting_in_a_breakpad_file(self):
        folder = breakpad_folder(["INLINE_ORIGIN 0 inner\nFUNC 10 10 0 outer\n",
                                  *(f"INLINE {depth} 1 0 0 10 10\n" for depth in range(100000))])
        lines = unspool("fix", "-b", folder, input="#01: ???[absent +0x11]\n").stdout.splitlines()
        self.assertEqual(len(lines), 257)
        self.assertIn("outer", lines[-1])

    def test_sampling_frequency(self):
        self.assertIn("20000", unspool("record", "-F", 20001, "-o", "log", "--", "true", status=2).stderr)


unittest.main()
