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


unittest.main()
