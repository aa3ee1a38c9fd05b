"""Real programs: we equal llvm-symbolizer wherever it and eu-addr2line agree."""
import re
import unittest
from pathlib import Path

import oracle
from harness import HERE, UNSPOOL, Case, run

COUNT = 10000


def library(name):
    return Path(run("gcc", f"-print-file-name={name}").stdout.strip()).resolve()


class Accuracy(Case):
    def check(self, path):
        differences, inlined = oracle.compare(UNSPOOL, path, COUNT)
        self.assertEqual(differences[:5], [])
        self.assertGreater(inlined, COUNT // 10)

    def test_libc(self):
        self.check(library("libc.so.6"))

    def test_cxx(self):
        """Debian ships AddressSanitizer's runtime, which is C++, with its DWARF."""
        self.check(library("libasan.so"))

    def test_rust(self):
        run("/usr/bin/rustc", "-O", "-g", HERE / "large.rs")
        self.check("large")

    def test_libc_batch_takes_under_37_mb(self):
        libc = library("libc.so.6")
        text = "".join(f"{address:x}\n" for address in oracle.code_addresses(libc, COUNT))
        result = run("/usr/bin/time", "-f", "%M", UNSPOOL, "addr2line", "-afi", "-e", libc, text=text)
        self.assertGreater(len(re.findall(r"\.c:\d", result.stdout)), COUNT // 2)
        self.assertLess(int(result.stderr) * 1024, 37e6)


unittest.main()
