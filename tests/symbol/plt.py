"""PLT stubs have the names that objdump gives them, for each CPU and linker."""
import re
import unittest
from pathlib import Path

from harness import Case, run

CALLEES = [f"callee{number}" for number in range(5)]
LIBRARY = "".join(f"void {name}(void) {{}}\n" for name in CALLEES)
# Taking a function's address moves its stub to .plt.got, with some linkers.
USER = ("".join(f"void {name}(void);\n" for name in CALLEES) +
        "static void fast(void) {}\nstatic void *choose(void) { return fast; }\n"
        '__attribute__((visibility("hidden"), ifunc("choose"))) void chosen(void);\n'
        f"void *entry(void) {{ {'(); '.join(CALLEES)}(); chosen(); return callee2; }}\n")


class Stubs(Case):
    def check(self, compiler, flags, tools=""):
        Path("library.c").write_text(LIBRARY)
        Path("user.c").write_text(USER)
        common = [*compiler.split(), "-O1", "-nostdlib"]
        run(*common, "-shared", "-fPIC", "library.c", "-o", "library.so")
        run(*common, *flags.split(), "-Wl,-e,entry", "user.c", "library.so", "-o", "user")
        # Each call in entry() goes to a stub, in the order of the source.
        listing = run(f"{tools}objdump", "-d", "--disassemble=entry", "user").stdout
        calls = re.findall(r"\t(?:call|blx?|jalr?|brasl)\s.*?(\w+) <(?!__x86)", listing)
        wanted = [f"{name}@plt" for name in (*CALLEES, "chosen")]
        for step in 0, 4:
            chains = self.answers("user", [int(call, 16) + step for call in calls])
            self.assertEqual([chain[0][0] for chain in chains], wanted)

    def test_x86_64(self):
        for linker in "bfd", "gold", "lld", "mold":
            for flags in "-fPIC -shared", "-fPIE -pie -Wl,-z,now", "-fno-pie -no-pie":
                with self.subTest(linker=linker, flags=flags):
                    self.check("gcc", f"-fuse-ld={linker} {flags}")
        self.check("gcc", "-fPIC -shared -fcf-protection -Wl,-z,ibtplt")

    def test_other_cpus(self):
        for triple, flags in (("i686-linux-gnu", ""), ("aarch64-linux-gnu", ""),
                              ("aarch64-linux-gnu", "-Wl,-z,force-bti,-z,pac-plt"),
                              ("arm-linux-gnueabihf", "-marm"), ("riscv64-linux-gnu", ""),
                              ("s390x-linux-gnu", "")):
            for mode in "-fPIC -shared", "-fno-pie -no-pie":
                with self.subTest(triple=triple, flags=flags, mode=mode):
                    self.check(f"{triple}-gcc", f"{flags} {mode}", f"{triple}-")

    def test_the_header_of_the_table_is_no_stub(self):
        self.check("gcc", "-fPIC -shared")
        header = re.search(r" \.plt +\w+ +(\w+)", run("readelf", "-SW", "user").stdout)[1]
        chains = self.answers("user", range(int(header, 16), int(header, 16) + 16))
        self.assertEqual({chain[0][0] for chain in chains}, {"??"})


if __name__ == "__main__":
    unittest.main(verbosity=2)
