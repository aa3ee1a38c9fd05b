"""Programs for Windows and macOS, built here by LLVM's tools, are named as llvm-symbolizer names
them."""
import os
import random
import re
import shutil
import struct
import unittest
import uuid
from pathlib import Path

import oracle
from harness import HERE, UNITS, UNSPOOL, Case, line_of, run
from project import limit


def text_addresses(path, *options):
    listing = run("llvm-objdump-14", "--section-headers", *options, path).stdout
    size, start = re.search(r" (?:\.|__)text +(\w+) (\w+)", listing).groups()
    return range(int(start, 16), int(start, 16) + int(size, 16))


def hidden_address(addresses, chains):
    """Where hidden() starts the code that is inlined in it."""
    return next(address for address, chain in zip(addresses, chains)
                if oracle.functions(chain) == ["innermost", "middle", "hidden"])


class Foreign(Case):
    def fix(self, path, offset, *options):
        result = run(UNSPOOL, "fix", *options, text=f"#0: ???[{path} +{offset:#x}]\n")
        return [line[4:] for line in result.stdout.splitlines()], result.stderr.splitlines()

    def hidden_lines(self):
        file = HERE / "plain.c"
        return [f"{name} ({file}:{line_of(name)}){mark}" for name, mark in
                (("innermost", " [inlined]"), ("middle", " [inlined]"), ("hidden", ""))]

    def assert_same(self, addresses, ours, theirs):
        """Padding between functions belongs to none, though llvm-symbolizer gives it a neighbour's
        name. So that is compared only where either tool has a line."""
        compared = 0
        for address, mine, other in zip(addresses, ours, theirs):
            if any(line for _, _, line in mine + other):
                self.assertEqual(*([(name, file if line else "", line) for name, file, line in chain]
                                   for chain in (mine, other)), hex(address))
                compared += 1
        self.assertGreater(compared, len(addresses) / 2)
        self.assertGreaterEqual(max(map(len, ours)), 3)

    def assert_survives_damage(self, victim, module, addresses):
        """Each copy of `victim` is cut short or has bytes changed, and is worth one warning."""
        whole, draw, warned = Path(victim).read_bytes(), random.Random(1), 0
        times = os.stat(victim)
        live = [i for i, byte in enumerate(whole) if byte not in (0, 0xff)]
        for trial in range(40):
            damaged = bytearray(whole[:draw.choice(live)] if trial % 4 == 0 else whole)
            for position in draw.sample(live, 30) if trial % 4 else []:
                damaged[position] = draw.randrange(256)
            Path(victim).write_bytes(damaged)
            os.utime(victim, ns=(times.st_atime_ns, times.st_mtime_ns))
            result = self.addr2line("-Cfi", "-e", module, *map(hex, addresses[::7]))
            self.assertIn(result.returncode, (0, 1))
            self.assertLessEqual(len(result.stderr.splitlines()), 1, result.stderr)
            warned += bool(result.stderr)
        self.assertGreater(warned, 5)


class Windows(Foreign):
    def link(self, cpu="x86_64", flags="-O2 -gcodeview", link="/debug", name="shop", units=UNITS):
        objects = [f"{Path(unit).stem}.obj" for unit in units]
        for unit, output in zip(units, objects):
            run("clang", f"--target={cpu}-pc-windows-msvc", "-g", *flags.split(), "-fno-exceptions",
                "-c", HERE / unit, "-o", output)
        run("lld-link", "/entry:entry", "/subsystem:console", "/nodefaultlib", *link.split(), *objects,
            f"/out:{name}.exe")
        self.base = int(re.search(r"ImageBase: (\w+)",
                                  run("llvm-readobj-14", "-h", f"{name}.exe").stdout)[1], 16)
        return text_addresses(f"{name}.exe")

    def hidden_offset(self, addresses):
        return hidden_address(addresses, oracle.llvm("shop.exe", addresses)) - self.base

    def store_id(self):
        summary = run("llvm-pdbutil-14", "dump", "--summary", "shop.pdb").stdout
        guid, age = re.search(r"GUID: \{(.*)\}", summary)[1], re.search(r"Age: (\d+)", summary)[1]
        return f"{guid.replace('-', '')}{int(age):X}"

    def test_each_cpu_and_level_equals_llvm(self):
        for cpu, level in ("x86_64", "-O2"), ("x86_64", "-O0"), ("i686", "-O2"), ("aarch64", "-O2"):
            with self.subTest(cpu=cpu, level=level):
                addresses = self.link(cpu, f"{level} -gcodeview")
                ours = self.answers("shop.exe", addresses)
                # Version 14 moves to an inlined call's next line before the code of that line starts.
                # The underscore before a 32-bit C name goes only when it demangles.
                theirs = [[(name.removeprefix("_"), *place) for name, *place in chain]
                          for chain in oracle.llvm("shop.exe", addresses, version=16)]
                self.assert_same(addresses, ours, theirs)
                offsets = [address - self.base for address in addresses]
                self.assertEqual(self.answers("shop.pdb", offsets), ours)

    def test_dwarf_in_a_program_equals_llvm(self):
        addresses = self.link(flags="-O2 -gdwarf", link="/debug:dwarf")
        # Here the line table covers padding too, which llvm-symbolizer names by a COFF symbol.
        self.assert_same(addresses, *([[(name if len(chain) > 1 else "", *place)
                                        for name, *place in chain] for chain in answers]
                                      for answers in (self.answers("shop.exe", addresses),
                                                      oracle.llvm("shop.exe", addresses))))

    def test_parameters_are_spelled_as_for_the_same_source_on_linux(self):
        addresses = self.link(link="/debug /opt:noref /force:unresolved",
                              units=[*UNITS, "signatures.cc"])
        run("g++", "-c", HERE / "signatures.cc")
        wanted = set(re.findall(r" T (.*)", run("nm", "-C", "signatures.o").stdout))
        names = set(self.addr2line("-Cf", "-e", "shop.exe", *map(hex, addresses)).stdout.splitlines())
        self.assertEqual(len(wanted), 6)
        self.assertEqual(wanted - names, set())

    def test_fix_counts_from_the_image_base_and_finds_a_pdb_that_has_moved(self):
        offset = self.hidden_offset(self.link(flags="-O0 -gcodeview",
                                              link=r"/debug /pdbaltpath:C:\build\shop.pdb"))
        named = self.hidden_lines(), []
        self.assertEqual(self.fix("shop.exe", offset), named)
        self.assertEqual(self.fix("shop.pdb", offset), named)
        self.assertEqual(self.fix(r"C:\Program Files\shop.exe", offset, "-l", "."), named)
        self.assertIn("hidden", self.addr2line("-fie", "shop.exe", f"+{offset:#x}").stdout)

        Path("kept/deep").mkdir(parents=True)
        os.rename("shop.pdb", "kept/deep/any name")
        self.assertEqual(self.fix("shop.exe", offset, "-l", "kept"), named)
        lines, warnings = self.fix("shop.exe", offset)
        self.assertEqual((lines, len(warnings)), ([f"???[shop.exe +{offset:#x}]"], 1))
        self.assertIn(r"C:\build\shop.pdb", warnings[0])

    def test_fix_stacks_gives_a_c_function_its_parameters(self):
        offset = self.link_source('extern "C" void take(int *) {}')[0] - self.base
        for module in "shop.exe", "shop.pdb":
            log = f"#00: ???[{module} +{offset:#x}]\n#01: old[{module} +{offset - 1:#x}]\n"
            self.assertEqual(run(UNSPOOL, "fix-stacks", text=log).stdout,
                             f"#00: take(int*) ({self.work}/made.cc:2)\n"
                             f"#01: old ({module} + {offset - 1:#x})\n")

    def test_the_pdb_of_another_build_is_not_used(self):
        self.link(flags="-O1 -gcodeview", name="other")
        offset = self.hidden_offset(self.link())
        os.replace("other.pdb", "shop.pdb")
        lines, warnings = self.fix("shop.exe", offset)
        self.assertEqual((lines, len(warnings)), ([f"???[shop.exe +{offset:#x}]"], 1))
        self.assertIn("another build", warnings[0])

    def test_public_symbols_name_code_without_debug_data_and_never_a_neighbour(self):
        addresses = self.link(flags="-O2 -g0 -ffunction-sections", link="/debug /lldmap:map")
        starts = {name: self.base + int(address, 16) for address, name in
                  re.findall(r"^(\w+) +\w+ +0 +(\w+)$", Path("map").read_text(), re.M)}
        chains = self.answers("shop.exe", [starts["plain"] + 1, starts["hidden"] + 1])
        self.assertEqual([chain[0][0] for chain in chains], ["plain", "??"])
        self.assertIn(starts["plain"], addresses)

    def test_breakpad_symbols_are_under_the_name_of_the_pdb(self):
        self.link()
        for identifier, name in (self.store_id(), "right"), ("0" * 33, "wrong"):
            folder = Path("store/shop.pdb", identifier)
            folder.mkdir(parents=True)
            (folder / "shop.sym").write_text(f"MODULE windows x86_64 {identifier} shop.pdb\n"
                                             f"PUBLIC 1000 0 {name}\n")
        os.remove("shop.pdb")
        self.assertEqual(self.fix("shop.exe", 0x1008, "-b", "store")[0], ["right (shop.exe +0x1008)"])
        self.assertEqual(self.fix("shop.exe", 0x2008, "-b", "store")[0], ["???[shop.exe +0x2008]"])

    def link_source(self, source, flags="-O0"):
        Path("made.cc").write_text(f'volatile int sink;\n{source}\nextern "C" void entry() {{}}\n')
        return self.link(flags=f"{flags} -gcodeview -ftemplate-depth=2000", link="/debug /opt:noref",
                         units=[self.work / "made.cc"])

    def test_nesting_past_the_limit(self):
        most = limit("PDB_NESTING_MAX")
        addresses = self.link_source("""
            template <int n> __attribute__((always_inline)) inline void f() { f<n - 1>(); }
            template <> __attribute__((always_inline)) inline void f<0>() { sink = 1; }
            void deep() { f<%d>(); }""" % (most + 5), "-O1")
        result = self.addr2line("-i", "-e", "shop.exe", hex(addresses[0]))
        self.assertEqual(len(result.stdout.splitlines()), 1 + most)
        self.assertRegex(result.stderr, r"\A.*past a limit.*\n\Z")

    def test_types_past_the_limits_are_cut_short(self):
        spelled = limit("PDB_TYPE_STEPS_MAX") // 2  # Each parameter is a reference and a class.
        wide = "w" * 3000
        addresses = self.link_source(f"""
            void deep(int {"*" * 40}) {{}}
            struct s; void many({", ".join(["s &"] * 200)}) {{}}
            struct {wide}; void vast({", ".join([f"{wide} &"] * 9)}) {{}}""")
        lines = self.addr2line("-Cf", "-e", "shop.exe", *map(hex, addresses[::16])).stdout.splitlines()
        names = {line.split("(")[0]: line for line in lines[::2]}
        self.assertEqual(names["deep"], "deep(..." + "*" * limit("PDB_TYPE_DEPTH_MAX") + ")")
        self.assertEqual(names["many"], f"many({', '.join(['s&'] * spelled + ['...'] * (200 - spelled))})")
        self.assertEqual(len(names["vast"]), limit("PDB_NAME_SIZE_MAX") - 1)

    def test_damage(self):
        addresses = self.link()
        shutil.copy("shop.pdb", "whole.pdb")
        self.assert_survives_damage("shop.pdb", "shop.exe", addresses)
        os.replace("whole.pdb", "shop.pdb")
        self.assert_survives_damage("shop.exe", "shop.exe", addresses)


class MacOS(Foreign):
    def objects(self, cpu="x86_64", flags="-O2"):
        Path(cpu).mkdir(exist_ok=True)
        objects = [f"{cpu}/{Path(unit).stem}.o" for unit in UNITS]
        for unit, output in zip(UNITS, objects):
            run("clang", f"--target={cpu}-apple-macos11", "-g", *flags.split(), "-fno-exceptions",
                "-fno-stack-protector", "-c", HERE / unit, "-o", output)
        return objects

    def link(self, inputs, cpu="x86_64", name="shop"):
        run("ld64.lld-14", "-arch", cpu, "-platform_version", "macos", "11", "11", "-e", "_entry",
            *inputs, "-o", name)
        return text_addresses(name)

    def from_dsym(self, addresses, name="shop"):
        """What llvm-symbolizer, which does not read a debug map, finds in a .dSYM."""
        run("dsymutil", name)
        answers = oracle.llvm(name, addresses)
        shutil.rmtree(f"{name}.dSYM")
        return answers

    def hidden_offset(self, addresses):
        return hidden_address(addresses, self.from_dsym(addresses)) - (1 << 32)

    def test_a_debug_map_and_a_dsym_equal_llvm(self):
        for cpu, flags in ("x86_64", "-O2"), ("x86_64", "-O0"), ("arm64", "-O2"):
            with self.subTest(cpu=cpu, flags=flags):
                addresses = self.link(self.objects(cpu, flags), cpu)
                theirs = self.from_dsym(addresses)
                self.assert_same(addresses, self.answers("shop", addresses), theirs)
                run("dsymutil", "shop")
                shutil.rmtree(cpu)
                run("llvm-strip-14", "shop")
                for path in "shop", "shop.dSYM":
                    self.assert_same(addresses, self.answers(path, addresses), theirs)
                shutil.rmtree("shop.dSYM")

    def test_members_of_archives(self):
        shapes, entry, plain = self.objects()
        # Two members share a name, which is too long for the header.
        twins = "a/a_member_with_a_long_name.o", "b/a_member_with_a_long_name.o"
        for source, twin in zip((shapes, plain), twins):
            os.renames(source, twin)
        theirs = self.from_dsym(self.link([entry, *twins]))
        for style in "darwin", "gnu":
            run("llvm-ar-14", f"--format={style}", "qcs", f"{style}.a", *twins)
            addresses = self.link([entry, "-force_load", f"{style}.a"])
            self.assert_same(addresses, self.answers("shop", addresses), theirs)

    def test_each_slice_of_a_fat_file(self):
        slices = {cpu: self.link(self.objects(cpu), cpu, f"shop-{cpu}") for cpu in ("x86_64", "arm64")}
        run("llvm-lipo-14", "-create", "shop-x86_64", "shop-arm64", "-output", "shop")
        run("llvm-lipo-14", "-create", "x86_64/plain.o", "arm64/plain.o", "-output", "fat.o")
        theirs = {cpu: self.from_dsym(addresses, f"shop-{cpu}") for cpu, addresses in slices.items()}
        for cpu, addresses in slices.items():
            shutil.copy2("fat.o", f"{cpu}/plain.o")
        for cpu, addresses in slices.items():
            self.assert_same(addresses, self.answers(f"shop:{cpu}", addresses), theirs[cpu])
            identifier = re.search(r"uuid (\S+)", run("llvm-objdump-14", "-p", f"shop-{cpu}").stdout)[1]
            address = next(at for at, chain in zip(addresses, theirs[cpu]) if chain[-1][0] == "plain")
            log = (f"module shop (BuildId: {uuid.UUID(identifier).hex})\n"
                   f"#0: ???[shop +{address - (1 << 32):#x}]\n")
            self.assertIn("#0: plain (", run(UNSPOOL, "fix", text=log).stdout)
        self.assertIn(self.answers("shop", slices["x86_64"]),
                      [self.answers(f"shop:{cpu}", slices["x86_64"]) for cpu in slices])
        self.assertEqual(self.addr2line("-e", "shop:i386", "0").returncode, 1)

    def test_a_sanitizer_gives_the_cpu_of_a_thin_file_too(self):
        address = (1 << 32) + self.hidden_offset(self.link(self.objects()))
        for cpu, is_named in ("x86_64", True), ("arm64", False):
            text = run(UNSPOOL, "fix", text=f"#0 0x55d0 (shop:{cpu}+{address:#x})\n").stdout
            self.assertEqual(self.hidden_lines()[-1] in text, is_named)

    def test_padding_after_a_function_has_no_name(self):
        addresses = self.link(self.objects(flags="-O0"))
        listing = run("llvm-objdump-14", "-d", "shop").stdout
        padding = [int(at, 16) for at in re.findall(r"\tretq\n *(\w+):.*\tnop", listing)]
        self.assertGreater(len(padding), 3)
        self.assertLessEqual(set(padding), set(addresses))
        self.assertEqual({chain[0][0] for chain in self.answers("shop", padding)}, {"??"})

    def test_a_dsym_is_found_beside_a_bundle_or_by_its_uuid(self):
        offset = self.hidden_offset(self.link(self.objects()))
        run("dsymutil", "shop", "-o", "Shop.app.dSYM")
        shutil.rmtree("x86_64")
        os.renames("shop", "Shop.app/Contents/MacOS/shop")
        named = self.hidden_lines(), []
        self.assertEqual(self.fix("Shop.app/Contents/MacOS/shop", offset), named)
        os.renames("Shop.app.dSYM", "kept/1.0.dSYM")
        self.assertEqual(self.fix("Shop.app/Contents/MacOS/shop", offset, "-l", "kept"), named)

    def test_an_object_file_that_is_rebuilt_or_gone_leaves_the_symbol(self):
        offset = self.hidden_offset(self.link(self.objects()))
        os.utime("x86_64/plain.o", (os.stat("shop").st_mtime + 60,) * 2)
        for problem in "another build", "missing":
            lines, warnings = self.fix("shop", offset)
            self.assertEqual((lines, len(warnings)), ([f"hidden (shop +{offset:#x})"], 1))
            self.assertRegex(warnings[0], f"plain.o.*{problem}")
            Path("x86_64/plain.o").unlink(missing_ok=True)

    def test_a_build_tree_may_be_copied(self):
        offset = self.hidden_offset(self.link(self.objects()))
        os.renames("x86_64", "copy/x86_64")
        os.rename("shop", "copy/shop")
        for path in "copy/shop", "copy/x86_64/plain.o":
            os.utime(path, (2e9, 2e9))
        self.assertEqual(self.fix("copy/shop", offset), (self.hidden_lines(), []))

    def test_a_stripped_function_does_not_take_the_name_of_its_neighbour(self):
        offset = self.hidden_offset(self.link(self.objects()))
        run("llvm-strip-14", "-x", "shop")
        self.assertEqual(self.fix("shop", offset), ([f"???[shop +{offset:#x}]"], []))

    def test_a_fat_header_past_the_limit_is_refused(self):
        most = limit("MACHO_SLICES_MAX")
        addresses = self.link(self.objects())
        thin = Path("shop").read_bytes()
        for count, status in (most, 0), (most + 1, 1):
            entry = struct.pack(">5I", 0x1000007, 3, 4096, len(thin), 12)
            header = struct.pack(">2I", 0xcafebabe, count) + count * entry
            Path("fat").write_bytes(header.ljust(4096, b"\0") + thin)
            self.assertEqual(self.addr2line("-e", "fat", hex(addresses[0])).returncode, status)

    def test_damage(self):
        addresses = self.link(self.objects())
        self.assert_survives_damage("x86_64/shapes.o", "shop", addresses)
        self.assert_survives_damage("shop", "shop", addresses)


if __name__ == "__main__":
    unittest.main(verbosity=2)
