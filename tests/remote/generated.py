"""`unspool stack` walks and names generated code, however its runtime announces it."""
import os
import unittest
from contextlib import contextmanager

from harness import *


def generator(*flags):
    return build("generator" + "".join(flags), "generator.c", f"-I{HERE}/../../include",
                 f"{os.environ['BUILDDIR']}/static/libunspool.a", *flags)


def in_patched_library(*flags):
    library = move_headers(generator("-shared", "-fPIC", *flags).rename(WORK / "patched.so"))
    run(*CC, library, "-o", WORK / "starter")
    return started(WORK / "starter", "cfi")


@contextmanager
def with_perf_map(*command):
    with started(*command) as child:
        path = Path(f"/tmp/perf-{child.pid}.map")
        try:
            yield child, path
        finally:
            path.unlink()


class Generated(unittest.TestCase):
    def expect_frame(self, thread, name):
        """Returns the frame with that name, and its caller's."""
        self.assertIn(name, functions(thread))
        self.assertEqual(thread["stop"], "outermost frame")
        at = functions(thread).index(name)
        return physical(thread)[at:at + 2]

    def test_our_registry_live_and_in_a_core(self):
        for kind, method, flags in [("cfi", "cfi", []), ("cfi", "cfi", ["-static", "-s"]),
                                    ("frame-pointer", "frame pointer", [])]:
            with self.subTest(f"{kind} {flags}"), started(generator(*flags), kind) as child:
                for thread in threads(child.pid) + threads("--core", crash_core(child)):
                    frame, caller = self.expect_frame(thread, "generated_617")
                    self.assertEqual((frame["file"], frame["line"]), ("script.toy", 11))
                    self.assertEqual(caller["method"], method)

    def test_our_registry_in_a_core_that_lists_no_files(self):
        """The kernel leaves NT_FILE out if it would be too large."""
        with started(generator("-Wl,--no-as-needed", "-lm"), "cfi") as child:
            core = crash_core(child)
        core.write_bytes(core.read_bytes().replace(b"ELIFCORE", b"NONECORE"))
        self.expect_frame(threads("--core", core)[0], "generated_617")

    def test_our_registry_in_a_library_whose_headers_have_moved(self):
        with in_patched_library() as child:
            for thread in threads(child.pid) + threads("--core", crash_core(child)):
                self.expect_frame(thread, "generated_617")

    def test_there_it_is_looked_for_in_64_mib_of_data(self):
        for size, is_found in (63, True), (64, False):
            with self.subTest(size), in_patched_library(f"-DPADDING_MIB={size}") as child:
                self.assertEqual("generated_617" in functions(threads(child.pid)[0]), is_found)

    def test_a_perf_map(self):
        with with_perf_map(generator(), "perf-map") as (child, path):
            _, caller = self.expect_frame(threads(child.pid)[0], "generated_617")
            self.assertEqual((caller["function"], caller["method"]), ("main", "frame pointer"))
            os.utime(path, (1, 1))
            result = stack(child.pid)
            self.assertIn("older than the process", result.stderr)
            self.assertNotIn("generated_617", result.stdout)
            self.expect_frame(threads("--core", crash_core(child))[0], "generated_617")

    def test_generated_code_may_return_to_where_no_call_is(self):
        with started(generator(), "jump", "generated") as child:
            for thread in threads(child.pid) + threads("--core", crash_core(child)):
                self.expect_frame(thread, "main")
                at = functions(thread).index("rest")
                self.assertEqual([frame["method"] for frame in physical(thread)[at + 1:at + 4]],
                                 ["cfi", "frame pointer", "frame pointer"])

    def test_but_only_within_generated_code(self):
        for kind in "compiled", "heap":
            with self.subTest(kind), started(generator(), "jump", kind) as child:
                thread = threads(child.pid)[0]
                self.assertEqual((functions(thread)[-2:], thread["stop"]),
                                 (["rest", None], "no unwind data"))

    def test_node(self):
        script = """
            function innerWait() {
                require("fs").writeSync(1, "ready\\n");
                Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120000);
            }
            function middleStep() { innerWait(); return 1; }
            function outerStep() { middleStep(); return 1; }
            outerStep();"""
        with with_perf_map("node", "--perf-basic-prof", "--interpreted-frames-native-stack", "-e",
                           script) as (child, _):
            thread = threads(child.pid)[0]
        self.assertEqual(thread["stop"], "outermost frame")
        self.assertRegex(" ".join(map(str, functions(thread))), "innerWait.*middleStep.*outerStep")
        frames = physical(thread)
        without_tables = [a for a, b in zip(frames, frames[1:]) if b["method"] == "frame pointer"]
        self.assertEqual([frame for frame in without_tables if "function" not in frame], [])

    def test_gdb_interface_with_llvm(self):
        source = WORK / "program.ll"
        source.write_text("""
            declare i32 @sleep(i32)
            declare i64 @write(i32, i8*, i64)
            @text = constant i8 10
            define i32 @compiled_inner() noinline uwtable {
                call i64 @write(i32 1, i8* @text, i64 1)
                call i32 @sleep(i32 120)
                ret i32 0
            }
            define i32 @main() uwtable {
                call i32 @compiled_inner()
                ret i32 0
            }""")
        with started("lli-14", "-jit-kind=mcjit", source) as child:
            _, caller = self.expect_frame(threads(child.pid)[0], "compiled_inner")
        self.assertEqual((caller["function"], caller["method"]), ("main", "cfi"))


unittest.main()
