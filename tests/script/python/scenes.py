"""Holds the Python frames that unspool finds to those that `traceback` saw."""
import json
import re
import signal
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "remote"))
from harness import CC, UNSPOOL, WORK, crash_core, run, stack, started, threads  # noqa: E402

SUBJECT = HERE / "subject.py"
SCRIPT_LINE = re.compile(r"^#\d+: (.*) \((.*):(\d+)\) \[script\]$", re.M)


def is_script(frame):
    return frame["method"] == "script"


def calls_of(thread):
    return [[frame["function"], frame["file"], frame["line"]]
            for frame in thread["frames"] if is_script(frame)]


def check_listing(reports, listing, has_gil):
    by_tid = {thread["tid"]: thread for thread in listing}
    for report in reports:
        thread = by_tid[report["tid"]]
        assert calls_of(thread) == report["calls"], (calls_of(thread), report)
        assert thread["script_name"] == report["name"], (thread, report)
        holds_gil = has_gil and report["name"] == "MainThread"
        assert thread.get("script_status") == ("holds the GIL" if holds_gil else None), thread
        if report["name"].startswith("through_c"):
            order = " ".join(frame.get("function", "") for frame in thread["frames"])
            assert re.search(r"\bcompare .*qsort.* through_c\b", order), order


def check_text(pid):
    """The interpreter's own frames are left out between Python frames, and only there."""
    def block(*flags):
        return next(text for text in stack(*flags, pid).stdout.split("\n\n") if "qsort" in text)

    folded, whole = block(), block("--all-frames")
    assert re.search(r"<lambda> .*\n#\d+: compare ", folded), folded
    assert not re.search(r"<lambda> .*\n#\d+: compare ", whole), whole
    assert "through_c é" in folded, folded
    assert folded.split("[script]")[0] == whole.split("[script]")[0]


def check_process(*python, has_gil=True):
    with started(*python, SUBJECT) as child:
        reports = json.loads(child.first_line)
        check_listing(reports, threads(child.pid), has_gil)
        check_text(child.pid)


def check_core(*python):
    with started(*python, SUBJECT) as child:
        core = crash_core(child)
    check_listing(json.loads(child.first_line), threads("--core", core), has_gil=True)
    core.unlink()


def check_crash(*python):
    def report(*flags):
        result = run(UNSPOOL, "run", *flags, "--", *python, SUBJECT, "crash", status=None)
        assert result.returncode in (-signal.SIGSEGV, 128 + signal.SIGSEGV), result
        found = [[name, file, int(line)] for name, file, line in SCRIPT_LINE.findall(result.stderr)]
        return json.loads(result.stdout), found, result.stderr

    reports, found, text = report()
    assert found == reports[-1]["calls"] and re.search("MainThread.*holds the GIL", text), text
    assert "_PyEval_EvalFrameDefault" not in text.split("[script]", 1)[1], text
    reports, found, text = report("--all-threads", "--all-frames")
    assert {tuple(call) for seen in reports for call in seen["calls"]} == set(map(tuple, found)), text
    assert all(seen["name"] in text for seen in reports), text
    assert "_PyEval_EvalFrameDefault" in text.split("[script]", 1)[1], text


def check_trouble(*python):
    with started(*python, SUBJECT, "damage") as child:
        result = stack(child.pid)
    output = result.stdout + result.stderr
    assert output.count("state is damaged") == 1, output
    truth = {tuple(call) for report in json.loads(child.first_line) for call in report["calls"]}
    found = {(name, file, int(line)) for name, file, line in SCRIPT_LINE.findall(output)}
    assert found < truth and {"__init__", "café"} <= {name for name, *_ in found}, output

    with started(*python, SUBJECT, "version") as child:
        result = stack(child.pid)
    output = result.stdout + result.stderr
    assert output.count("CPython 3.99") == 1 and "[script]" not in output, output
    assert "_PyEval_EvalFrameDefault" in output, output


def check_all(*python):
    for check in check_process, check_core, check_crash, check_trouble:
        check(*python)


def embed(prefix, version):
    """Returns a program that runs the interpreter from its shared library."""
    source = WORK / "embed.c"
    source.write_text("int Py_BytesMain(int, char **);\n"
                      "int main(int count, char **words) { return Py_BytesMain(count, words); }\n")
    run(*CC, source, "-o", WORK / f"embed{version}", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib",
        f"-l:libpython{version}.so.1.0")
    return "env", f"PYTHONHOME={prefix}", WORK / f"embed{version}"
