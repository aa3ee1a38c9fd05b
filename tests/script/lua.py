"""The Lua example's script frames equal debug.traceback's, and lie where their native frames do."""
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from project import BUILD, CC, INCLUDE, SOURCE, run

HERE = SOURCE / "tests/script"
WORK = tempfile.TemporaryDirectory()


def build(name, *more):
    host = Path(WORK.name, name)
    run(*CC, "-O2", "-g", "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}",
        *run("pkg-config", "--cflags", "lua5.4").split(), SOURCE / "doc/examples/lua/host.c", *more,
        BUILD / ".libs/libinternal.a", "-lm", "-o", host)
    return host


def script_frames(text):
    """Each is (place, name). The innermost is left out: it is the function that took the stack."""
    return [(place, name) for name, place in
            re.findall(r"^#\d+: (.*) \((.*)\) \[script\]$", text, re.M)][1:]


def traceback_frames(text):
    frames = []
    for place, what in re.findall(r"^\t(.*): in (.*)$", text, re.M):
        name = re.search(r"'(?:\w+\.)?(.*)'", what)
        nameless = {"main chunk": what, "?": "???"}.get(what, "<anonymous>")
        frames.append((place, name[1] if name else nameless))
    return frames


class Lua(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.host = build("host", "-llua5.4")
        # The archive has the symbols that the shared library lacks.
        cls.static_host = build("static_host", HERE / "lua_sampler.c", "-l:liblua5.4.a")

    def stacks(self, host):
        output = run(host, "stacks.lua", cwd=HERE)
        return {name: text for name, text in re.findall(r"^== (.*)\n((?:(?!==).*\n)*)", output, re.M)}

    def test_frames_equal_the_traceback(self):
        for host in self.host, self.static_host:
            stacks = self.stacks(host)
            self.assertEqual(len(stacks), 10)
            for name, text in stacks.items():
                with self.subTest(name):
                    self.assertGreater(len(script_frames(text)), 1)
                    self.assertEqual(script_frames(text), traceback_frames(text), text)

    def test_frames_lie_among_the_native_ones(self):
        def outline(text):
            names = re.findall(r"^#\d+: (\S+) .*?(\[script\])?$", text, re.M)
            return " ".join(name for name, is_script in names
                            if is_script or name in ("luaV_execute", "call_from_c", "lua_resume"))

        stacks = self.stacks(self.static_host)
        inner = "stack check <anonymous> luaV_execute"
        self.assertEqual(outline(stacks["through C"]),
                         f"{inner} call_from_c call caller main luaV_execute")
        self.assertEqual(outline(stacks["a metamethod that makes a tail call"]),
                         f"{inner} main luaV_execute")
        self.assertEqual(outline(stacks["a yield across pcall"]),
                         f"{inner} lua_resume pcall <anonymous> resumed main luaV_execute")

    def test_the_demonstration_runs(self):
        self.assertRegex(run(self.host), r"(?s)report \(demo.lua:1\) \[script\].*call_from_c.*"
                                         r"visit \(demo.lua:2\).*lua_resume.*main chunk \(demo.lua:8\)")

    def test_a_signal_may_arrive_anywhere(self):
        result = subprocess.run([self.static_host, "busy.lua"], cwd=HERE, text=True, capture_output=True,
                                env={**os.environ, "SAMPLES": "20000"})
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertGreater(int(result.stdout), 15000, "samples that reach the main chunk")


unittest.main()
