"""`unspool addr2line` stands in for GNU's: in its flags, its output and on a pipe."""
import os
import re
import subprocess
import unittest
from pathlib import Path

from harness import HERE, UNSPOOL, Case, line_of, run, symbol_address


class Command(Case):
    def test_flags_print_what_gnu_does(self):
        program = self.build("gcc -O2 -gdwarf-4")
        names = "hidden", "plain", "entry", "_ZNK8geometry3box9perimeterEv", "_ZN12_GLOBAL__N_18complainEi"
        queries = [f"{symbol_address(program, name):#x}" for name in names]
        queries += [queries[0][2:].upper(), "0", "ffffff", "entry+0x6", "plain", ",", ""]
        for flags in ("", "-a", "-f", "-i", "-s", "-p", "-fC", "-afi", "-fp", "-aip", "-afipsC",
                      "--addresses --functions --inlines --pretty-print --basenames --demangle=auto"):
            with self.subTest(flags):
                arguments = [*flags.split(), f"--exe={program}"]
                want = run("addr2line", *arguments, *queries).stdout
                self.assertEqual(self.addr2line(*arguments, *queries).stdout, want)
                self.assertEqual(self.addr2line(*arguments, input="\r\n".join(queries) + "\n").stdout, want)

    def test_input_as_other_systems_save_it(self):
        program = self.build("gcc -O2 -gdwarf-4")
        queries = [hex(symbol_address(program, "hidden")), "", "plain", "entry+6"]
        want = run("addr2line", "-af", "-e", program, *queries).stdout
        for mark, ending in ("\ufeff", "\n"), ("\ufeff", "\r\n"), ("", "\r"):
            text = mark + ending.join(queries) + ending
            result = self.addr2line("-af", "-e", program, input=text * 2, encoding="utf-8")
            self.assertEqual(result.stdout, want * 2, repr(text))
        marked = ("\ufeff" + query for query in queries)
        self.assertEqual(self.addr2line("-af", "-e", program, *marked).stdout, want)

        for encoding in "utf-16", "utf-16-le", "utf-16-be":
            Path("wide").write_text("\r\n".join(queries), encoding)
            with open("wide") as wide:
                result = self.addr2line("-e", program, stdin=wide)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn("iconv -f UTF-16", result.stderr)

    def test_sections_and_32_bit_addresses(self):
        for path in self.build("gcc -m32 -O2 -gdwarf-4"), "plain.o":
            arguments = "-af", "-e", path, "-j", ".text", "0", "2", "100000"
            self.assertEqual(self.addr2line(*arguments).stdout, run("addr2line", *arguments).stdout)

    def test_errors(self):
        Path("text").write_text("not an executable, and long enough to have been one\n" * 2)
        for arguments, status, message in ((["0"], 1, "a.out"), (["-e", "text"], 1, "ELF"),
                                           (["-e", UNSPOOL, "-j", ".none"], 1, "section .none"),
                                           (["-Z"], 2, "-Z"), (["-e"], 2, "-e")):
            result = self.addr2line(*arguments, input="")
            self.assertEqual((result.returncode, result.stdout), (status, ""))
            self.assertIn(message, result.stderr)
        result = self.addr2line("-e", UNSPOOL, input="0\n" + "1" * 100000)
        self.assertEqual((result.returncode, result.stdout), (1, "??:0\n"))
        self.assertIn("limit", result.stderr)

    def test_a_name_cannot_forge_a_line(self):
        program = self.build("gcc -O2")
        run("objcopy", "--redefine-sym", "hidden=two\nlines", program, "renamed")
        result = self.addr2line("-f", "-e", "renamed", hex(symbol_address(program, "hidden")))
        self.assertEqual(result.stdout, "two\\x0alines\n??:?\n")

    def test_symbols_name_no_more_than_they_cover(self):
        Path("labels.s").write_text("""
            .globl private; .hidden private; .type private, @function
            .globl sized, sizeless, write, __write, last
            .type sized, @function; .type local, @function
            .type write, @function; .type __write, @function
            sized: nop; inside: nop; .size sized, 2
            nop
            sizeless: nop; nop
            local: nop; .size local, 1
            __write: write: nop; .size write, 1; .size __write, 1
            last: nop
            .section .other, "ax"; private: nop; .size private, 1
        """)
        for link, want in (("", "sized sized ?? sizeless sizeless local write last"),
                           ("-Wl,-x", "sized sized ?? sizeless ?? ?? write last"),
                           ("-s", "sized sized ?? sizeless ?? ?? write last")):
            run("gcc", "-shared", "-nostdlib", "-Wl,-Ttext=0x1000", *link.split(), "labels.s")
            result = self.addr2line("-f", *(hex(0x1000 + offset) for offset in range(8)))
            self.assertEqual(result.stdout.split()[::2], want.split(), link)

    def test_a_signal_trampoline_has_the_byte_where_its_frame_is_looked_up(self):
        Path("labels.s").write_text("""
            .file "labels.s"
            sized: nop; .size sized, 1
            nop; nop
            __restore_rt: nop; .size __restore_rt, 1
            sizeless: nop; nop
            __restore: nop; .size __restore, 1
            nop
            __restore_more: nop; .size __restore_more, 1
            __kernel_sigreturn: nop
        """)
        want = ("sized ?? __restore_rt __restore_rt sizeless __restore __restore ?? "
                "__restore_more __kernel_sigreturn").split()
        run("gcc", "-shared", "-nostdlib", "-Wl,-Ttext=0x1000", "labels.s")
        result = self.addr2line("-f", *(hex(0x1000 + offset) for offset in range(len(want))))
        self.assertEqual(result.stdout.split()[::2], want)

    def test_rusts_legacy_mangling_is_not_read_as_cxx(self):
        Path("shape.rs").write_text("""
            pub mod circle { #[inline(never)] pub fn area(radius: u32) -> u32 { radius * 3 } }""")
        run("/usr/bin/rustc", "-g", "--crate-type=lib", "--emit=obj", "shape.rs")
        mangled = re.search(r"_ZN5shape6circle4area17h\w{16}E", run("nm", "shape.o").stdout)[0]
        for flags, want in ("-Cf", "shape::circle::area"), ("-f", mangled):
            result = self.addr2line(flags, "-e", "shape.o", f"{mangled}+0")
            self.assertEqual(result.stdout.split()[0], want)

    def test_each_line_is_answered_before_the_next_is_read(self):
        command = ["timeout", "20", UNSPOOL, "addr2line", "-s", "-e", self.build()]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
            hidden = f"plain.c:{line_of('innermost')}"
            for query, answer in ("hidden\n", hidden), (",\r", "??:0"), ("\nhidden\n", hidden):
                print(query, end="", file=child.stdin, flush=True)
                self.assertEqual(child.stdout.readline(), answer + "\n")

    def test_perf_uses_it_as_addr2line(self):
        Path("main.c").write_text("int plain(int); int main(void) { return plain(100000000) & 0; }")
        run("gcc", "-O2", "-g", "-no-pie", "main.c", HERE / "plain.c", "-o", "busy")
        run("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "500",
            "--call-graph=dwarf,512", "./busy")
        script = "perf", "script", "-i", "perf.data", "-F", "ip,sym,srcline", "--inline"
        want = run(*script).stdout

        # With nothing else on the path, no other addr2line can answer.
        Path("bin").mkdir()
        Path("bin/addr2line").symlink_to(UNSPOOL)
        perf = run("sh", "-c", "command -v perf").stdout.strip()
        got = run(perf, *script[1:], env={**os.environ, "PATH": str(self.work / "bin")}).stdout
        ours, theirs = (re.findall(r"(\w+)\n +(plain\.c:\d+(?: \(inlined\))?)", text) for text in (got, want))
        self.assertIn(("innermost", f"plain.c:{line_of('innermost')} (inlined)"), ours)
        self.assertEqual(ours, theirs)


unittest.main()
