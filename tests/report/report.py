"""`unspool report` on logs whose every byte the test chose."""
import contextlib
import gzip
import hashlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.dom import minidom

sys.path.insert(0, str(Path(__file__).parent.parent / "trace"))
from eventlog import END, TYPES, block, event, generated_functions, header, sample

FORMATS = ["text", "folded", "svg", "chrome", "pprof"]
MS = 1_000_000
LATER_TYPES = {**TYPES, "frame": (1003, "", "QQQQBB", False), "script": (1013, "", "Q", True),
               "program": (1014, "", "", True), "note": (1015, "", "", True)}


def later(*arguments, **options):
    return event(*arguments, **options, types=LATER_TYPES)


def version_1_log():
    """main calls parse for 6 ms and a recursive walk for 3; one more stack is incomplete."""
    code, (main, parse, walk) = generated_functions([b"main", b"parse", b"walk"])
    samples = [sample(2 * MS, 2, 2 * MS), sample(6 * MS, 2, 4 * MS), sample(9 * MS, 4, 3 * MS)]
    frames = [event("frame", 1, 1, 0, 0, main + 1), event("frame", 1, 2, 1, 0, parse + 2),
              event("frame", 1, 3, 1, 0, walk + 3), event("frame", 1, 4, 3, 0, walk + 4),
              event("module", 1, 77, 0x10000, 0x10000, 0x20000, 2, text=b"\xab\xcd/gone/libx.so"),
              event("frame", 1, 5, 0, 77, 0x43A0)]
    others = [event("arguments", 0, 1, text=b"prog\0--fast\0"), event("dropped", 5, 7),
              event("wall_clock", 0, 1, 1_700_000_000, 0), event("marker", 5, text=b"halfway"),
              event("type", 6, 2000, text=b"collect\0generation,bytes"), event("stack", 7, 2, 0),
              event("declared", 7, 2000, text=b"\x01\x80\x20")]
    # The frames come after the samples that use them, as they may.
    return (header() + block(samples) + block(code + frames + others)
            + block([sample(4 * MS, 5, stop=1)], tid=101) + END)


class Report(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_report(self, log, *options):
        (self.folder / "log").write_bytes(log)
        return subprocess.run([os.environ["UNSPOOL"], "report", *options, self.folder / "log"],
                              capture_output=True, timeout=60)

    def view(self, log, form):
        result = self.run_report(log, "--format", form)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def pprof(self, log, *options):
        (self.folder / "profile").write_bytes(self.view(log, "pprof"))
        return subprocess.check_output(["go", "tool", "pprof", "-symbolize=none", *options,
                                        self.folder / "profile"], text=True,
                                       env={**os.environ, "HOME": str(self.folder)})

    def test_the_stored_log_is_the_one_that_version_1_wrote(self):
        self.assertEqual(hashlib.sha256(version_1_log()).hexdigest()[:16], "5576d1cda508f4f8")

    def test_text_counts_recursion_once_and_says_why_stacks_stopped(self):
        self.assertEqual(self.view(version_1_log(), "text").decode().splitlines(), [
            "prog --fast",
            "4 samples, 0.010 s of CPU time, 2 threads in 1 process",
            "90.0% of stacks are complete (90.0% proved, 0.0% inferred), 0.0% doubtful, 10.0% cut; "
            "10.0% stopped: no unwind data",
            "7 events dropped while logging",
            "",
            "  Self   Total  Function",
            " 60.0%   60.0%  parse",
            " 30.0%   30.0%  walk",
            " 10.0%   10.0%  ???[libx.so +0x43a0]",
            "  0.0%   90.0%  main"])

    def test_folded(self):
        self.assertEqual(self.view(version_1_log(), "folded"),
                         b"prog;???[libx.so +0x43a0] 1\nprog;main;parse 6\nprog;main;walk;walk 3\n")

    def test_counts_are_in_periods_though_every_sample_stands_for_several(self):
        events = [event("frame", 1, 1, 0, 0, 0x10), sample(1, 1, 4 * MS), sample(2, 1, 8 * MS)]
        log = header() + block(events) + END
        self.assertEqual(self.view(log, "folded"), b"???[0x10] 12\n")
        self.assertRegex(self.pprof(log, "-raw"), rf"(?s)Period: {MS}\n.* 12 +{12 * MS}:")

    def test_chrome_slices_last_while_their_call_does(self):
        events = json.loads(self.view(version_1_log(), "chrome"))["traceEvents"]
        slices = [(e["ts"], e["dur"], e["name"]) for e in events if e["tid"] == 100 and e["ph"] == "X"]
        self.assertEqual(slices, [(0, 6000, "parse"), (0, 9000, "main"), *[(6000, 3000, "walk")] * 2])
        # Chrome's DevTools load no trace in which an event lacks one.
        self.assertTrue(all(e["cat"] for e in events))
        collect, = (e for e in events if e.get("name") == "collect")
        self.assertEqual(collect["args"], {"generation": 1, "bytes": 4096, "stack": ["parse", "main"]})

    def test_a_caller_comes_first_and_ends_with_its_callee_and_a_gap_ends_both(self):
        code, (outer, inner) = generated_functions([b"outer", b"inner"])
        events = [*code, event("frame", 1, 1, 0, 0, outer), event("frame", 1, 2, 1, 0, inner),
                  sample(MS + 999, 2), sample(2 * MS + 1, 2), sample(9 * MS, 1)]
        shown = json.loads(self.view(header() + block(events) + END, "chrome"))["traceEvents"]
        self.assertEqual([(e["ts"], e["dur"], e["name"]) for e in shown if e["ph"] == "X"],
                         [(0, 2000, "outer"), (0, 2000, "inner"), (8000, 1000, "outer")])

    def test_no_field_takes_the_key_of_another_or_of_the_stack(self):
        for fields, keys in [(b"stack,a,a,stack", ["stack, field 1", "a", "a, field 3", "stack, field 4"]),
                             (b"\xfe,\xff,\\xff", ["\\xfe", "\\xff", "\\xff, field 3"])]:
            events = [event("type", 1, 2000, text=b"clash\0" + fields), event("frame", 1, 1, 0, 0, 0x10),
                      event("stack", 2, 1, 0), event("declared", 2, 2000, text=b"\0\1\2\3")]
            [clash] = json.loads(self.view(header() + block(events) + END, "chrome"))["traceEvents"]
            self.assertEqual(clash["args"], {**dict(zip(keys, range(4))), "stack": ["???[0x10]"]})

    def test_go_reads_pprof(self):
        top = self.pprof(version_1_log(), "-top")
        self.assertRegex(top, r"6ms +60.00% .* parse")
        self.assertRegex(top, r"9ms +90.00% +main")
        self.assertRegex(self.pprof(version_1_log(), "-raw"), r"/gone/libx.so abcd")

    def test_a_large_pprof_spans_several_gzip_blocks(self):
        frames = [event("frame", 1, i, i - 1, 0, i) + sample(i, i) for i in range(1, 600)]
        log = header() + block(frames) + END
        self.assertGreater(len(gzip.decompress(self.view(log, "pprof"))), 200_000)
        self.assertIn("599ms total", self.pprof(log, "-top"))

    def test_names_stay_text(self):
        names = ["</text><script>alert(1)</script>", "a&b]]>\"c'\\", "x;y", "é\U0001F9F5"]
        raw = [name.encode() for name in names] + [b"new\nline\x1b[2J\xff\xef\xbf\xbf"]
        code, starts = generated_functions(raw)
        frames = [event("frame", 1, start, 0, 0, start) + sample(2, start) for start in starts]
        log = header() + block([event("arguments", 0, 1, text=raw[0] + raw[4]), *code, *frames]) + END

        svg = minidom.parseString(self.view(log, "svg"))
        self.assertEqual(len(svg.getElementsByTagName("script")), 1)
        texts = {node.firstChild.data for node in svg.getElementsByTagName("text")}
        self.assertLessEqual(set(names), texts)
        events = json.loads(self.view(log, "chrome"))["traceEvents"]
        self.assertLessEqual(set(names), {e.get("name") for e in events})
        self.assertNotIn("\x1b", self.view(log, "text").decode())
        folded = self.view(log, "folded")
        self.assertEqual((folded.count(b"\n"), folded.count(b";")), (len(raw), len(raw)))

    def test_generated_code_is_named_as_it_was_at_the_time(self):
        events = [event("jit_add", 10, 0x1000, 0x900, text=b"old"), event("jit_remove", 20, 0x1000),
                  event("jit_add", 30, 0x1400, 0x100, text=b"new")]
        for time in 15, 25, 35:
            events += [event("frame", time, time, 0, 0, 0x1440), sample(time, time, time * MS)]
        events += [event("frame", 35, 1, 0, 0, 0x1500), sample(35, 1, 5 * MS)]
        other_process = block([event("frame", 15, 2, 0, 0, 0x1001), sample(15, 2, 5 * MS)], pid=200)
        self.assertEqual(self.view(header() + block(events) + other_process + END, "folded"),
                         b"???[0x1001] 5\n???[0x1440] 25\n???[0x1500] 5\nnew 35\nold 15\n")

    def test_later_events_and_values_are_passed_over(self):
        types = {**TYPES, "sample": (1005, "longer", "QBQI", False), "new": (1500, "new", "Q", True)}
        events = [event("new", 1, 5, text=b"?", types=types), event("frame", 1, 1, 0, 0, 0x10),
                  event("stack", 1, 1, 0), event("sample", 1, MS, 0, MS, 99, types=types)]
        self.assertEqual(self.view(header(types) + block(events) + END, "folded"), b"???[0x10] 1\n")

    def test_a_cut_log_says_so(self):
        text = self.view(version_1_log()[:-150], "text").decode()
        self.assertIn("3 samples", text)
        self.assertIn("cut short", text)
        self.assertIn("[lost]", text)

    def test_other_files_are_refused(self):
        for log, message in [(b"", b"not an event log"), (b"\x7fELF" * 9, b"not an event log"),
                             (header()[:200], b"header is damaged"),
                             (header(version=2) + END, b"later unspool")]:
            result = self.run_report(log)
            self.assertEqual((result.returncode, result.stdout), (1, b""))
            self.assertIn(message, result.stderr)
        self.assertEqual(self.run_report(version_1_log(), "--format", "xml").returncode, 2)

    def test_every_view_takes_an_empty_log_and_frames_in_a_circle(self):
        circle = [event("frame", 1, 1, 2, 0, 1), event("frame", 1, 2, 1, 9, 2), sample(1, 1)]
        for log in header() + END, header() + block(circle) + END:
            views = {form: self.view(log, form) for form in FORMATS}
            minidom.parseString(views["svg"])
            json.loads(views["chrome"])
            gzip.decompress(views["pprof"])

    def test_no_damage_upsets_a_view(self):
        draw, start = random.Random(1), len(header())
        for form in FORMATS * 20:
            log = bytearray(version_1_log())
            for _ in range(4):
                log[draw.randrange(start, len(log))] = draw.choice([0, 1, 2, 0x80, 0xFF])
            self.view(log, form)

    def test_a_runtimes_thread_label_is_in_the_timeline(self):
        log = header() + block([event("thread_label", 5, 42, text=b"worker")]) + END
        [label] = json.loads(self.view(log, "chrome"))["traceEvents"]
        self.assertEqual((label["name"], label["args"]), ("worker", {"thread": 42}))

    def test_every_probes_stack_is_in_the_timeline(self):
        probes = {"thread_create": [1], "thread_run": [1], "thread_stop": [1, 5, 0], "thread_label": [100],
                  "capability_create": [0], "capability_delete": [0], "capset_create": [5, 2],
                  "capset_delete": [5], "capset_assign": [5, 0], "capset_remove": [5, 0], "message": [],
                  "marker": [], "jit_add": [1, 1], "jit_remove": [1], "raise": [1], "cache_flush": [],
                  "cache_resize": [1]}
        events = [event("stack", 2, 1, 0) + event(name, 2, *values) for name, values in probes.items()]
        log = header() + block([event("frame", 1, 1, 0, 0, 0x10), *events], capability=0) + END
        shown = json.loads(self.view(log, "chrome"))["traceEvents"]
        self.assertEqual([e["args"]["stack"] for e in shown if e["ph"] == "i"],
                         [["???[0x10]"]] * len(probes))

    def test_a_thread_that_ran_before_the_log_began_ends_no_slice(self):
        log = header() + block([event("thread_stop", 5, 42, 5, 0)]) + END
        self.assertEqual(json.loads(self.view(log, "chrome"))["traceEvents"], [])

    def test_a_runtimes_threads_are_slices_however_their_events_pair(self):
        turns = [block([event("thread_stop", 3000, 1, 3, 0), event("thread_run", 7000, 3)], tid=101, capability=0),
                 block([event("thread_stop", 0, 9, 3, 0), event("thread_run", 1000, 1),
                        event("thread_run", 5000, 2), event("marker", 9000)], capability=0)]
        shown = json.loads(self.view(header() + b"".join(turns) + END, "chrome"))["traceEvents"]
        self.assertEqual([(e["ph"], e["name"], e["ts"], e["dur"]) for e in shown if e["ph"] != "i"],
                         [("X", "thread 1", 1, 2), ("X", "thread 2", 5, 2), ("X", "thread 3", 7, 2)])

    def test_the_summary_gives_each_stack_the_trust_of_its_worst_frame(self):
        cfi, inferred = 1, 6
        frames = [later("frame", 1, 1, 0, 0, 1, cfi, 0), later("frame", 1, 2, 0, 0, 2, inferred, 0),
                  later("frame", 1, 3, 2, 0, 3, 0, 0), later("frame", 1, 4, 0, 0, 4, cfi, 1),
                  later("frame", 1, 5, 4, 0, 5, 0, 0), later("frame", 1, 6, 0, 0, 2**64 - 2, 0, 0)]
        samples = [sample(1, 1, 4 * MS), sample(2, 3, 3 * MS), sample(3, 5, 2 * MS), sample(4, 5, stop=5),
                   sample(5, 6, 9 * MS), later("note", 6, text=b"mind\x1b this")]
        text = self.view(header(LATER_TYPES) + block(frames + samples) + END, "text").decode()
        self.assertIn("70.0% of stacks are complete (40.0% proved, 30.0% inferred), 20.0% doubtful, 10.0% cut", text)
        self.assertIn("mind\\x1b this\n", text)
        self.assertIn("  [not sampled]\n", text)

    def test_script_frames_stand_for_their_plumbing(self):
        code, (interpret,) = generated_functions([b"interpret"])
        events = [*code, later("script", 1, 9, text=b"lua\0step\0/game.lua"),
                  later("frame", 1, 1, 0, 0, interpret, 1, 2), later("frame", 1, 2, 1, 9, 12, 7, 0), sample(1, 2)]
        log = header(LATER_TYPES) + block(events) + END
        self.assertEqual(self.view(log, "folded"), b"step 1\n")
        self.assertRegex(self.run_report(log, "--lines").stdout, rb"step \(/game.lua\) \[lua\]\n.* at /game.lua:12")

    def test_programs_processes_and_threads_can_be_told_apart(self):
        def thread(pid, tid, program, name, count):
            return block([later("program", 1, text=program), event("thread_label", 1, tid, text=name),
                          sample(2, 1, count * MS)], pid, tid)
        log = (header(LATER_TYPES) + block([later("frame", 1, 1, 0, 0, 0x10, 0, 0)]) + thread(1, 1, b"sh", b"sh", 1)
               + thread(1, 1, b"cc", b"cc", 2) + thread(1, 2, b"cc", b"io", 4) + thread(3, 3, b"ld", b"io", 8) + END)
        for options, counts in (((), {"sh": 1, "cc": 6, "ld": 8}), (("--pid", "3"), {"ld": 8}), (("--pid", "4"), {}),
                                (("--thread", "2"), {"cc": 4}), (("--thread", "io"), {"cc": 4, "ld": 8})):
            self.assertEqual(self.run_report(log, "-f", "folded", *options).stdout.decode(),
                             "".join(f"{name};???[0x10] {counts[name]}\n" for name in sorted(counts)))
        self.assertIn("of 15ms total", self.pprof(log, "-top"))
        self.assertIn("accounting for 4ms", self.pprof(log, "-top", "-tagfocus=program=cc", "-tagignore=thread=cc"))

    def test_parts_of_periods_add_up(self):
        events = [event("frame", 1, i, 0, 0, i) + sample(i, i, MS // 4) for i in range(1, 41)]
        self.assertEqual(self.view(header() + block(events) + END, "folded").count(b" 1\n"), 10)

    def test_a_report_goes_to_a_private_file_but_never_over_a_recording(self):
        result = self.run_report(version_1_log(), "-o", self.folder / "out")
        self.assertEqual((result.stdout, (self.folder / "out").read_bytes()), (b"", self.view(version_1_log(), "text")))
        self.assertEqual((self.folder / "out").stat().st_mode & 0o777, 0o600)
        for output in self.folder / "log", "/dev/full":
            self.assertEqual(self.run_report(version_1_log(), "-o", output).returncode, 1)
        self.assertEqual((self.folder / "log").read_bytes(), version_1_log())

    def test_long_names_differ_in_the_flame_graph(self):
        common = "std::map<" + "std::basic_string<char, std::char_traits<char> >, " * 9
        names = [f"{common}{value}>::find({key})" for value in ("Apple", "Pear") for key in ("int", "long")]
        code, starts = generated_functions([name.encode() for name in names + ["a::b<c>::operator()(int, int, int, int)"]])
        frames = [event("frame", 1, start, 0, 0, start) + sample(2, start) for start in starts]
        svg = minidom.parseString(self.view(header() + block(code + frames) + END, "svg"))
        shown = [box.lastChild.firstChild.data for box in svg.getElementsByTagName("svg")[2:]]
        self.assertEqual((len(set(shown)), shown[0]), (5, "a::b::operator()"))
        self.assertTrue(all(len(name) < 80 and name.startswith("std::map::find") for name in shown[1:]), shown)

    def test_a_dash_is_standard_input(self):
        result = subprocess.run([os.environ["UNSPOOL"], "report", "-f", "folded", "-"],
                                input=version_1_log(), capture_output=True, timeout=60)
        self.assertIn(b"main;parse 6\n", result.stdout)

    def test_a_local_folder_that_is_missing_is_warned_of(self):
        result = self.run_report(version_1_log(), "--local", self.folder / "missing")
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, b"cannot search .*missing")

    def on_terminal(self, **environment):
        """What a text report shows there, while each look at the clock finds it a second later."""
        clock = self.folder / "clock.so"
        subprocess.run([*os.environ["CC"].split(), "-shared", "-fPIC", "-xc", "-", "-o", clock], check=True,
                       input=b"""#include <time.h>
                           int clock_gettime(clockid_t id, struct timespec *now)
                           { static int seconds; *now = (struct timespec){++seconds, 0}; return 0; }""")
        events = [event("frame", 1, 1, 0, 0, 0x10), *(sample(i, 1) for i in range(200))]
        (self.folder / "log").write_bytes(header() + block(events) + END)
        command = [os.environ["UNSPOOL"], "report", self.folder / "log"]
        environment = {"LD_PRELOAD": str(clock), "TERM": "xterm", **environment}
        self.assertEqual(subprocess.run(command, env=environment, capture_output=True).stderr, b"")
        screen, terminal = os.openpty()
        with subprocess.Popen(command, env=environment, stdout=terminal, stderr=terminal):
            os.close(terminal)
            shown = b""
            # Reading fails once the other end is closed.
            with open(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
                while more := reader.read(4096):
                    shown += more
        return shown

    def test_long_work_shows_progress_on_a_terminal_alone_and_then_wipes_it(self):
        self.assertRegex(self.on_terminal(), rb"^(\runspool: reading +\d+%)+\r {21,}\r200 samples")

    def test_a_terminal_gets_colour_unless_told_otherwise(self):
        self.assertIn(b"\x1b[", self.on_terminal())
        self.assertNotIn(b"\x1b[", self.on_terminal(NO_COLOR="1"))

    def test_a_browser_can_hover_zoom_and_search(self):
        steps = b"""<script><![CDATA[
            const box = boxes.find(box => box.name == 'walk').node, seen = [];
            box.dispatchEvent(new MouseEvent('mouseover'));
            seen.push(details.textContent);
            box.dispatchEvent(new MouseEvent('click'));
            seen.push(boxes.filter(box => box.node.getAttribute('width') == '100%' &&
                                          !box.node.style.display).map(box => box.name));
            search('walk');
            details.textContent = 'SEEN ' + seen.join(' | ') + ' | ' + details.textContent;
            ]]></script></svg>"""
        page = self.folder / "graph.svg"
        page.write_bytes(self.view(version_1_log(), "svg").rstrip().removesuffix(b"</svg>") + steps)
        dom = subprocess.run(
            [shutil.which("chromium") or "chromium", "--headless", "--disable-gpu", "--disable-quic",
             "--no-first-run", "--disable-background-networking", "--disable-component-update",
             "--disable-sync", f"--user-data-dir={self.folder}/browser", "--dump-dom",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), page.as_uri()],
            capture_output=True, text=True, timeout=120).stdout
        self.assertEqual(re.findall(r">SEEN ([^<]*)", dom),
                         ["walk (3.0 ms, 30.00%) | all,prog,main,walk,walk | 30.00% found"])


if __name__ == "__main__":
    unittest.main()
