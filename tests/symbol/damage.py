"""Damaged debug data degrades to the symbol table with one warning, and limits are refused fast."""
import random
import resource
import struct
import unittest
from pathlib import Path

import oracle
from harness import UNSPOOL, Case, run, section_extent, symbol_address
from project import CPU_SECONDS, limit

# A unit with a name and a range, a function likewise, an inlined call likewise, and a function that
# only refers to another.
ABBREVIATIONS = """
    .section .debug_abbrev
    .byte 1, 0x11, 1, 3, 8, 0x11, 1, 0x12, 0x0b, 0, 0
    .byte 2, 0x2e, 1, 3, 8, 0x11, 1, 0x12, 0x0b, 0, 0
    .byte 3, 0x1d, 1, 3, 8, 0x11, 1, 0x12, 0x0b, 0, 0
    .byte 4, 0x2e, 0, 0x31, 0x13, 0x11, 1, 0x12, 0x0b, 0, 0
    .byte 5, 0x2e, 0, 0x55, 0x17, 0, 0
"""


def limited():
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def entry(code, name):
    return f'.byte {code}; .asciz "{name}"; .quad code; .byte 1\n'


class Damage(Case):
    def check_degrades(self, path, function, warning):
        result = self.addr2line("-fi", "-e", path, function, function, preexec_fn=limited)
        self.assertEqual((result.returncode, result.stdout.splitlines()[-2]), (0, function))
        self.assertRegex(result.stderr, rf"\Aunspool: warning: [^\n]*{warning}[^\n]*\n\Z")

    def overwrite(self, path, section, skip, data):
        whole = bytearray(Path(path).read_bytes())
        offset, size = section_extent(path, section)
        data = data[:size - skip]
        whole[offset + skip:offset + skip + len(data)] = data
        Path("damaged").write_bytes(whole)
        return "damaged"

    def assemble(self, dies, more=""):
        Path("crafted.s").write_text(f"""
            .text; .type code, @function; code: nop; .size code, 1
            {ABBREVIATIONS}
            .section .debug_info
            unit: .long 1f - unit - 4; .short 4; .long 0; .byte 8
            {entry(1, "unit")}{dies}
            1: {more}
        """)
        run("gcc", "-shared", "-nostdlib", "crafted.s", "-o", "crafted")
        return "crafted"

    def test_each_section_destroyed(self):
        program = self.build()
        for section in ".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_aranges":
            with self.subTest(section):
                self.check_degrades(self.overwrite(program, section, 0, b"\xff" * 65536), "hidden",
                                    "is damaged")

    def test_damaged_aranges_lose_nothing(self):
        program = self.build()
        damaged = self.overwrite(program, ".debug_aranges", 0, b"\xff" * 16)
        chains, _ = oracle.ours(UNSPOOL, damaged, [symbol_address(program, "hidden")])
        self.assertEqual(chains, [self.hidden_chain()])

    def test_compressed_sections(self):
        program = self.build("gcc -O2 -g -gz")
        for skip, data, warning in ((0, struct.pack("<I", 9), "not supported"),
                                    (8, struct.pack("<Q", limit("SECTION_DECODED_SIZE_MAX") + 1), "past a limit"),
                                    (8, struct.pack("<Q", 1 << 30), "is damaged"),
                                    (24, b"\xff" * 64, "is damaged")):
            self.check_degrades(self.overwrite(program, ".debug_info", skip, data), "hidden", warning)

    def test_a_section_too_large_for_memory(self):
        program = self.build("gcc -O2 -g -gz")
        bomb = struct.pack("<IIQQ", 1, 0, 1 << 30, 1) + bytes(2 << 20)
        whole = bytearray(program.read_bytes())
        header = whole.index(struct.pack("<QQ", *section_extent(program, ".debug_info")))
        whole[header:header + 16] = struct.pack("<QQ", len(whole), len(bomb))
        program.write_bytes(whole + bomb)
        self.check_degrades(program, "hidden", "more memory")

    def test_nesting(self):
        most = limit("DWARF_NESTING_MAX")
        deep = self.assemble(entry(2, "code") + entry(3, "inlined") * (most - 4))
        self.assertEqual(len(self.answers(deep, [symbol_address(deep, "code")])[0]), most - 3)
        self.check_degrades(self.assemble(entry(2, "code") + entry(3, "inlined") * (most + 1)), "code",
                            "nesting of DIEs is past a limit")

    def test_too_many_attributes(self):
        count = limit("DWARF_ATTRIBUTES_MAX") + 1
        abbreviation = f".section .debug_abbrev; .byte 6, 0x2e, 0; .rept {count}; .byte 0x3f, 0x19; .endr"
        self.check_degrades(self.assemble(".byte 6", abbreviation), "code", "attributes is past a limit")

    def test_a_cycle_of_references(self):
        self.check_degrades(self.assemble("self: .byte 4; .long self - unit; .quad code; .byte 1"),
                            "code", "references is past a limit")

    def test_a_chain_of_references(self):
        def chain(length):
            link = ".byte 4; .long . + 13 - unit; .quad {}; .byte 1\n"
            return self.assemble(link.format("code") + link.format(0) * (length - 1) +
                                 '.byte 2; .asciz "last"; .quad 0; .byte 1, 0')

        most = limit("DWARF_REFERENCES_MAX")
        self.assertEqual(self.addr2line("-fe", chain(most - 1), "code").stdout.split()[0], "last")
        self.check_degrades(chain(most + 1), "code", "references is past a limit")

    def test_many_functions_that_share_one_long_list(self):
        crafted = self.assemble(".rept 30000; .byte 5; .long 0; .endr",
                                ".section .debug_ranges; .rept 30000; .quad 0, 1; .endr; .quad 0, 0")
        self.check_degrades(crafted, "code", "past a limit")

    def test_a_few_functions_may_share_a_list(self):
        for count, warnings in (limit("DWARF_WORK_PER_BYTE_MAX") // 2, 0), (limit("DWARF_WORK_PER_BYTE_MAX") * 4, 1):
            crafted = self.assemble(f".rept {count}; .byte 5; .long 0; .endr",
                                    ".section .debug_ranges; .rept 100000; .quad 0, 1; .endr; .quad 0, 0")
            self.assertEqual(self.addr2line("-fe", crafted, "code").stderr.count("past a limit"), warnings)

    def test_random_damage_never_crashes(self):
        draw = random.Random(1)
        for command in "gcc -O2 -g", "clang -O2 -g -ffunction-sections":
            program = self.build(command)
            queries = [hex(address) for address in oracle.code_addresses(program, 40)]
            whole = program.read_bytes()
            start = min(section_extent(program, name)[0] for name in (".debug_info", ".debug_line"))
            for _ in range(150):
                damaged = bytearray(whole)
                for _ in range(draw.choice((1, 4, 32))):
                    damaged[draw.randrange(start, len(whole))] = draw.choice((0, 255, draw.randrange(256)))
                Path("damaged").write_bytes(damaged)
                result = self.addr2line("-afi", "-e", "damaged", *queries, preexec_fn=limited)
                self.assertEqual((result.returncode, result.stdout.count("0x0000")), (0, len(queries)))


unittest.main()
