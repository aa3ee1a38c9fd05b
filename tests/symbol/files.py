"""Debug files are found in every usual place, and only the right ones are used."""
import json
import os
import shutil
import subprocess
import sys
import time
import unittest
from pathlib import Path

from harness import HERE, UNSPOOL, Case, build_id, run, symbol_address


def network():
    return os.readlink("/proc/self/ns/net")


class Files(Case):
    def split(self, link="", debuglink=True):
        """Leaves bin/program stripped, and its debug file in program.debug."""
        whole = self.build(link=link, name="whole")
        self.address = symbol_address(whole, "hidden")
        Path("bin").mkdir(exist_ok=True)
        self.program = self.work / "bin/program"
        run("objcopy", "--only-keep-debug", whole, "program.debug")
        run("objcopy", "--strip-all", *["--add-gnu-debuglink=program.debug"] * debuglink, whole,
            self.program)

    def check(self, path=None):
        self.assertEqual(self.answers(path or self.program, [self.address]), [self.hidden_chain()])

    def check_unknown(self):
        result = self.addr2line("-f", "-e", self.program, hex(self.address))
        self.assertEqual((result.returncode, result.stdout), (0, "??\n??:0\n"))
        return result.stderr

    def check_places(self, *places):
        self.assertEqual(self.check_unknown(), "")
        for place in map(Path, places):
            with self.subTest(str(place)):
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy("program.debug", place)
                self.check()
                place.unlink()

    def test_by_build_id(self):
        self.split(debuglink=False)
        os.environ.update(UNSPOOL_DEBUG_PATH="first::second", DEBUGINFOD_CACHE_PATH="chosen",
                          XDG_CACHE_HOME="xdg")
        name = build_id(self.program)
        caches = "chosen", "xdg/debuginfod_client", ".cache/debuginfod_client", ".debuginfod_client_cache"
        self.check_places(f"second/.build-id/{name[:2]}/{name[2:]}.debug",
                          *(f"{cache}/{name}/debuginfo" for cache in caches))

    def test_by_debuglink(self):
        os.environ["UNSPOOL_DEBUG_PATH"] = "store"
        for link in "", "-Wl,--build-id=none":
            self.split(link)
            self.check_places("bin/program.debug", "bin/.debug/program.debug",
                              f"store{self.work}/bin/program.debug", "store/program.debug")

    def test_through_a_symbolic_link(self):
        self.split()
        shutil.move("program.debug", "bin")
        Path("alias").symlink_to(self.program)
        self.check("alias")

    def test_a_link_with_the_programs_own_name(self):
        self.split(debuglink=False)
        Path("bin/.debug").mkdir()
        shutil.move("program.debug", "bin/.debug/program")
        run("objcopy", "--strip-debug", "--add-gnu-debuglink=bin/.debug/program", "whole", self.program)
        self.check()

    def test_a_file_from_another_build_is_refused(self):
        for link in "", "-Wl,--build-id=none":
            self.split(link)
            run("objcopy", "--only-keep-debug", self.build("gcc -O1 -g", link), "bin/program.debug")
            self.assertRegex(self.check_unknown(), r"\A[^\n]*program.debug: .*another build.*\n\Z")

    def test_a_fifo_in_the_way_does_not_block(self):
        self.split()
        os.mkfifo("bin/program.debug")
        self.check_unknown()

    def test_mini_debug_info(self):
        self.split(debuglink=False)
        run("objcopy", "--strip-debug", "program.debug", "mini")
        run("xz", "mini")
        run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", self.program)
        self.assertEqual(self.answers(self.program, [self.address]), [[("hidden", "??", 0)]])

    def test_exported_names_outlive_the_section_headers(self):
        for style in "gnu", "sysv":
            program = self.build(link=f"-rdynamic -Wl,--hash-style={style}")
            addresses = [hex(symbol_address(program, name) + 1) for name in ("plain", "hidden")]
            program.write_bytes(program.read_bytes()[:-100])
            result = self.addr2line("-f", "-e", program, *addresses)
            self.assertEqual(result.stdout, "plain\n??:?\n??\n??:0\n")
            self.assertIn("table of sections is damaged", result.stderr)

    def test_a_name_means_its_current_version_without_section_headers(self):
        Path("versions").write_text("A {}; B {};")
        for first, second, current in ("@A", "@@B", 1), ("@@A", "@B", 0):
            run("gcc", "-shared", "-nostdlib", "-Wl,-Ttext=0x1000,--version-script=versions",
                "-xassembler", "-", text="".join(
                    f".globl {name}; .type {name}, @function; {name}: nop; .size {name}, 1\n"
                    f".symver {name}, twice{version}\n" for name, version in (("one", first), ("two", second))))
            Path("cut").write_bytes(Path("a.out").read_bytes()[:-100])
            for path in "a.out", "cut":
                result = self.addr2line("-a", "-e", path, "twice")
                self.assertEqual(int(result.stdout.split()[0], 16), 0x1000 + current, path)

    def serve(self, folder):
        ip = shutil.which("ip") or "/sbin/ip"
        run(ip, "link", "set", "lo", "up")
        links = json.loads(run(ip, "-json", "link", "show", "up").stdout)
        self.assertEqual([link["ifname"] for link in links], ["lo"])
        port = 8002
        server = subprocess.Popen(["debuginfod", "-F", "-d", ":memory:", "-p", str(port), folder],
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        os.environ["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{port}"
        for attempt in range(300):
            cache = {**os.environ, "DEBUGINFOD_CACHE_PATH": f"probe{attempt}"}
            if subprocess.run(["debuginfod-find", "debuginfo", build_id(self.program)], env=cache,
                              capture_output=True, check=False).returncode == 0:
                return server
            time.sleep(0.1)
        return self.fail("debuginfod did not serve the file")

    def test_debuginfod(self):
        """The server listens on every interface, so it gets a network that has only loopback."""
        if "OUTER_NETWORK" not in os.environ:
            flags = "-n" if os.geteuid() == 0 else "-rn"
            result = subprocess.run(
                ["unshare", flags, sys.executable, "-B", HERE / "files.py", "Files.test_debuginfod"],
                env={**os.environ, "OUTER_NETWORK": network(), "UNSPOOL": str(UNSPOOL)},
                capture_output=True, text=True, check=False)
            self.assertEqual(result.returncode, 0, result.stderr)
            return
        self.assertNotEqual(network(), os.environ["OUTER_NETWORK"])
        self.split(debuglink=False)
        self.check_unknown()
        Path("served").mkdir()
        shutil.move("program.debug", "served")
        server = self.serve("served")
        self.check()

        unserved = self.build("gcc -O1", "-s", "unserved")
        result = self.addr2line("-e", unserved, "1000")
        self.assertEqual((result.stdout, result.stderr), ("??:0\n", ""))
        result = self.addr2line("-e", unserved, "1000", env={**os.environ, "PATH": "/nowhere"})
        self.assertIn("debuginfod-find does not run", result.stderr)

        server.kill()
        del os.environ["DEBUGINFOD_URLS"]
        self.check()  # From the client's cache.


unittest.main()
