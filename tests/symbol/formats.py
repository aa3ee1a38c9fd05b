"""Every kind of DWARF that the tools write gives llvm-symbolizer's answer at every address."""
import shutil
import struct
import unittest
from pathlib import Path

import oracle
from harness import Case, run, section_extent, symbol_address

EVERY = 1 << 20


def comparable(chain):
    """LLVM names the physical function by its symbol, and gives a file where there is no line."""
    return oracle.functions(chain)[:-1], [line and (file, line) for _, file, line in chain]


class Formats(Case):
    def expect(self, path):
        """Notes what LLVM says of a file, before it is changed in ways that keep the code."""
        self.addresses = oracle.code_addresses(path, EVERY)
        self.expected = oracle.llvm(path, self.addresses)
        self.assertTrue(any(len(chain) >= 3 for chain in self.expected))

    def check(self, path):
        answers = self.answers(path, self.addresses)
        for address, ours, theirs in zip(self.addresses, answers, self.expected):
            self.assertEqual(comparable(ours), comparable(theirs), hex(address))
        physical = {chain[-1][0] for chain in answers}
        self.assertLessEqual({"entry", "_ZN8geometry7measureEi"}, physical)

    def check_builds(self, *commands, link=""):
        for command in commands:
            with self.subTest(command):
                program = self.build(command, link)
                self.expect(program)
                self.check(program)

    def test_big_endian(self):
        compiler = "s390x-linux-gnu-gcc -O2 -g"
        self.check_builds(compiler, f"{compiler} -gdwarf-2", f"{compiler} -gdwarf64",
                          f"{compiler} -gz=zlib", f"{compiler} -gz=zlib-gnu",
                          "clang -O2 -gdwarf-5 --target=powerpc-linux-gnu -fuse-ld=lld")
        self.expect(self.build(compiler))
        run("s390x-linux-gnu-objcopy", "--only-keep-debug", "program", "program.debug")
        run("s390x-linux-gnu-objcopy", "--remove-section=.note.gnu.build-id", "--strip-all",
            "--add-gnu-debuglink=program.debug", "program", "stripped")
        self.check("stripped")
        for version in 4, 5:
            self.build(f"{compiler} -gsplit-dwarf -gdwarf-{version}")
            self.check("program")

    def test_versions_and_offset_sizes(self):
        self.check_builds(*(f"gcc -O2 -g -gdwarf-{version}" for version in (2, 3, 4, 5)),
                          *(f"clang -O2 -gdwarf-{version}" for version in (2, 4, 5)),
                          "gcc -O2 -g -gdwarf64 -gno-as-loc-support", "gcc -O2 -gdwarf-4 -gdwarf64",
                          "clang -O2 -gdwarf-5 -gdwarf64 -ffunction-sections",
                          "gcc -O2 -g -fdebug-types-section", "gcc -O0 -g3", "clang -O2 -g1")

    def test_other_targets(self):
        targets = "i686-linux-gnu", "aarch64-linux-gnu", "thumbv7-linux-gnueabihf", "riscv64-linux-gnu"
        self.check_builds(*(f"clang -O2 -g -mno-relax --target={target}" for target in targets),
                          link="-fuse-ld=lld")

    def test_references_across_units(self):
        self.check_builds("gcc -O2 -g -flto", link="-Wl,-u,entry")
        self.check_builds("clang -O2 -g -flto", link="-fuse-ld=lld")

    def test_compressed_sections(self):
        program = self.build()
        self.expect(program)
        for kind in "zlib", "zlib-gnu", "zstd":
            with self.subTest(kind):
                run("objcopy", f"--compress-debug-sections={kind}", program, kind)
                self.assertLess(Path(kind).stat().st_size, program.stat().st_size)
                self.check(kind)

    def test_missing_and_partial_aranges(self):
        for command in "gcc -O2 -g", "gcc -O2 -gdwarf-2 -gstrict-dwarf -ffunction-sections":
            program = self.build(command)
            self.expect(program)
            run("objcopy", "--remove-section=.debug_aranges", program, "missing")
            self.check("missing")

        offset, size = section_extent(program, ".debug_aranges")
        sets = program.read_bytes()[offset:offset + size]
        Path("sets").write_bytes(sets[4 + struct.unpack_from("<I", sets)[0]:])
        run("objcopy", "--update-section", ".debug_aranges=sets", program, "partial")
        self.check("partial")

        Path("sets").write_bytes(sets[:16] + bytes(16) + sets[32:])  # A unit loses one range.
        run("objcopy", "--update-section", ".debug_aranges=sets", program, "partial")
        self.check("partial")

    def test_a_large_file_without_aranges(self):
        """Its first answers come by bisection, which shuffled code must not mislead."""
        for version in 4, 5:
            objects = []
            for name in "abc":
                text = "".join(f"__attribute__((used)) static int {name}{n}(int x) {{ return x * {n}; }}\n"
                               for n in range(40))
                objects.append(f"{name}.o")
                run("clang", "-O1", f"-gdwarf-{version}", "-ffunction-sections", "-c", "-xc", "-",
                    "-o", objects[-1], text=text)
            for link in "-Wl,-O1", "-Wl,--shuffle-sections=*=1":
                run("gcc", "-shared", "-nostdlib", "-fuse-ld=lld", link, *objects * 100, "-o", "large")
                self.assertGreater(section_extent("large", ".debug_info")[1], 256 << 10)
                addresses = oracle.code_addresses("large", 200)
                self.assertEqual(self.answers("large", addresses), oracle.llvm("large", addresses))

    def test_discarded_code_shadows_nothing(self):
        """LLVM is misled here, so the answers come from the program without the discarded code."""
        for command in "gcc -O1 -g -ffunction-sections", "gcc -O1 -gdwarf-4 -ffunction-sections":
            linkers = "bfd", "gold", "lld", "mold"
            for defines in "", "-DDISCARDED":
                objects = self.compile(f"{command} {defines}")
                for linker in linkers:
                    run("gcc", *objects, "-nostdlib", "-pie", "-Wl,-e,entry,--gc-sections",
                        f"-fuse-ld={linker}", "-o", linker + defines)
            for linker in linkers:
                with self.subTest(f"{command} with {linker}"):
                    self.expect(linker)
                    self.addresses = oracle.code_addresses(f"{linker}-DDISCARDED", EVERY)
                    self.check(f"{linker}-DDISCARDED")

    def test_split_files_and_packages(self):
        for compiler, packer in (("gcc -gdwarf-4", "dwp"), ("gcc -gdwarf-5", None),
                                 ("clang -gdwarf-4", "llvm-dwp-14"),
                                 ("clang -gdwarf-5", "llvm-dwp-14")):
            with self.subTest(compiler):
                command = f"{compiler} -O2 -ffunction-sections -fdebug-types-section"
                self.expect(self.build(command))
                program = self.build(f"{command} -gsplit-dwarf")
                self.check(program)
                if packer:
                    parts = list(Path().glob("*.dwo"))
                    run(packer, *parts, "-o", "program.dwp")
                    for part in parts:
                        part.unlink()
                    self.check(program)
                    Path("program.dwp").unlink()

    def test_split_files_that_moved_or_changed(self):
        self.expect(self.build("gcc -O2 -g"))
        program = self.build("gcc -O2 -g -gsplit-dwarf")
        Path("moved").mkdir()
        for file in program, *Path().glob("*.dwo"):
            shutil.move(file, "moved")
        self.compile("gcc -O1 -g -gsplit-dwarf")  # Other files now lie where the program says.
        self.check("moved/program")

        Path("moved/plain.dwo").unlink()
        result = self.addr2line("-fi", "-e", "moved/program", "hidden", "hidden")
        self.assertEqual(result.stdout.splitlines()[0], "hidden")
        self.assertRegex(result.stderr, r"\A[^\n]*plain.dwo is missing[^\n]*\n\Z")

    def test_supplementary_files(self):
        for flags in [], ["--dwarf-5"]:
            with self.subTest(flags):
                program = self.build()
                self.expect(program)
                shutil.copy(program, "twin")
                run("dwz", *flags, "-m", "common", "-r", program, "twin")
                self.check(program)

                Path("common").unlink()
                result = self.addr2line("-fi", "-e", program, "hidden")
                self.assertEqual(result.stdout.splitlines()[-2], "hidden")
                self.assertIn("supplementary debug file is missing", result.stderr)

    def test_object_files(self):
        for command in ("gcc -O2 -g", "gcc -O2 -g -gz", "gcc -m32 -O2 -gdwarf-4",
                        "clang -O2 -g --target=aarch64-linux-gnu",
                        "clang -O2 -g --target=riscv64-linux-gnu"):
            with self.subTest(command):
                plain = self.compile(command)[-1]
                start = symbol_address(plain, "hidden")
                self.assertIn(self.hidden_chain(), self.answers(plain, range(start, start + 24)))

    def test_an_object_that_cannot_be_relocated_keeps_to_its_symbols(self):
        plain = self.compile("clang -O2 -g --target=sparcv9-linux-gnu -fintegrated-as")[-1]
        result = self.addr2line("-fi", "-e", plain, "hidden")
        self.assertEqual(result.stdout, "hidden\n??:?\n")
        self.assertIn("not supported", result.stderr)

    def test_an_object_with_over_65535_sections(self):
        """The functions' sections take the numbers on either side of each reserved one."""
        numbers = 10, 0xfeff, 0xff00, 0xfff1, 0xffff, 0x10000
        lines = ['.file 1 "/many.c"']
        for number in range(4, 0x10001):
            lines.append(f'.section .text.{number}, "ax"')
            if number in numbers:
                lines.append(f"at{number}: .loc 1 {number}; nop; nop")
        run("as", "-o", "many.o", text="\n".join(lines) + "\n")
        self.assertRegex(run("readelf", "-sW", "many.o").stdout, r" 65521 at65521\n")
        result = self.addr2line("-f", "-e", "many.o", *(f"at{number}" for number in numbers))
        self.assertEqual(result.stdout, "".join(f"at{n}\n/many.c:{n}\n" for n in numbers))

    def test_compressed_symbols_are_not_read_as_names(self):
        program = self.build("gcc -O2")
        for section in ".symtab", ".strtab":
            run("eu-elfcompress", "--force", "--type=zlib", f"--name={section}", "-o", "packed", program)
            result = self.addr2line("-f", "-e", "packed", hex(symbol_address(program, "hidden")))
            self.assertEqual(result.stdout, "??\n??:0\n")
            self.assertIn("not supported", result.stderr)

    def test_units_that_are_sound_but_unsupported_are_not_called_damaged(self):
        program = self.build()
        whole = program.read_bytes()
        for field, value in (4, 6), (7, 2):  # The version, and the size of an address.
            at = section_extent(program, ".debug_info")[0] + field
            Path("other").write_bytes(whole[:at] + bytes([value]) + whole[at + 1:])
            result = self.addr2line("-e", "other", "_ZN8geometry7measureEi")
            self.assertIn(".debug_info is in a format that is not supported", result.stderr)

    def test_a_symbol_supplies_the_name_that_an_entry_lacks(self):
        """An empty name is none (DWARF 5, section 2.15), and so is a flag of 0 (section 7.5.5)."""
        c, cxx, cxx23 = 0x02, 0x04, 0x3a
        for language, name, external, want in ((c, "", 1, "_ZL1fv"), (cxx, "f", 1, "f"),
                                               (cxx, "f", 0, "_ZL1fv"), (cxx23, "f", 0, "_ZL1fv")):
            with self.subTest((language, name, external)):
                run("gcc", "-shared", "-nostdlib", "-xassembler", "-", text=f"""
                    .type _ZL1fv, @function; _ZL1fv: nop; .size _ZL1fv, 1
                    .section .debug_abbrev
                    .byte 1, 0x11, 1, 0x13, 0x0b, 0x11, 1, 0x12, 0x0b, 0, 0
                    .byte 2, 0x2e, 0, 3, 8, 0x3f, 0x0c, 0x11, 1, 0x12, 0x0b, 0, 0, 0
                    .section .debug_info
                    .long 1f - . - 4; .short 4; .long 0; .byte 8
                    .byte 1, {language}; .quad _ZL1fv; .byte 1
                    .byte 2; .asciz "{name}"; .byte {external}; .quad _ZL1fv; .byte 1, 0
                    1:
                """)
                self.assertEqual(self.addr2line("-f", "_ZL1fv").stdout, f"{want}\n??:?\n")


unittest.main()
