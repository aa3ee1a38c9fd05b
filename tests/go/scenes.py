"""Builds the Go subject, and holds the stacks of its threads to what runtime.Callers saw."""
import json
import os
import re
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "remote"))
from harness import UNSPOOL, WORK, run, stack, started, threads  # noqa: E402

ROOT = "outermost frame"

# What each scene has besides Go's own frames, innermost first. Stripping takes C's names away.
CROSSINGS = {
    "systemstack": ["main.waitRaw", "runtime.systemstack", "main.onSystemStack"],
    "panic": ["runtime.gopanic", "runtime.sigpanic", "main.leaf"],
    "cgo": ["wait_in_c", "runtime.asmcgocall", "runtime.cgocall"],
    "callback": ["wait_in_c", *3 * ["main.calledBack", "crosscall2", "call_back"], "main.nested"],
    "signal": ["on_fault", "runtime.sigtramp", "fault_in_c", "main.signalled"],
    "thread": ["main.calledBack", "crosscall2", "call_back", "thread_main"],
}


def build(go, name, *flags, cgo=False, **environment):
    environment = {**os.environ, "CGO_ENABLED": str(int(cgo)), "GOFLAGS": "-buildvcs=false",
                   "GOPROXY": "off", "GOTOOLCHAIN": "local", "GOCACHE": f"{os.environ['BUILDDIR']}/go.d",
                   **environment}
    run(go, "build", "-o", WORK / name, *flags, cwd=HERE / "subject", env=environment, timeout=600)
    return WORK / name


def is_subsequence(wanted, found):
    rest = iter(found)
    return all(item in rest for item in wanted)


def parse_reports(line):
    """Yields each scene's name, thread and calls."""
    for report in line.decode().rstrip("\v\n").split("\v"):
        scene, tid, *calls = report.split("\t")
        yield scene, int(tid), [re.fullmatch(r"(\S+) (.*) (\d+)", call).groups() for call in calls]


def check_scene(scene, calls, thread, has_c_names):
    # The symbol table tells assembly from its wrapper by a suffix.
    found = [(frame.get("function", "").removesuffix(".abi0"), os.path.normpath(frame.get("file", "")),
              str(frame.get("line"))) for frame in thread["frames"]]
    context = "\n".join([f"{scene}: {thread['stop']}", *map(str, found), "Go saw:", *map(str, calls)])
    assert thread["stop"] == ROOT, context
    assert not any(frame.get("doubtful") for frame in thread["frames"]), context
    # Go leaves out its wrappers and, in a thread that C started, sees a root that is not there.
    own = [call for call in calls if call[0].startswith("main.")]
    assert own and is_subsequence(own, found), context
    others = [call[0] for call in found[found.index(own[0]):] if call not in own]
    assert not [name for name in others if name.startswith("main.") and
                not re.search(r"\.(func|gowrap|deferwrap)\d+$|·dwrap·", name)], context
    assert scene == "thread" or found[-1] == calls[-1], context
    wanted = [name for name in CROSSINGS.get(scene, [])
              if has_c_names or "." in name or name == "crosscall2"]
    assert is_subsequence(wanted, [call[0] for call in found]), context


def check_listing(reports, listing, has_c_names):
    by_tid = {thread["tid"]: thread for thread in listing}
    for scene, tid, calls in parse_reports(reports):
        check_scene(scene, calls, by_tid[tid], has_c_names)
    assert all(thread["stop"] == ROOT for thread in listing), listing


def check_program(program, has_c_names=False):
    with started(program) as child:
        listing = json.loads(stack("--json", child.pid).stdout)["threads"]
    check_listing(child.first_line, listing, has_c_names)


def check_busy(program, samples=60):
    """Wherever the runtime is caught, the walk ends at one of its roots."""
    with started(program, 600, settle=False) as child:
        stacks = [thread for _ in range(samples) for thread in threads(child.pid)]
    short = [thread for thread in stacks if thread["stop"] != ROOT]
    assert len(short) <= len(stacks) // 200, short


def check_profile(program, leaf="runtime.systemstack;", *flags):
    """Samples on the system stack lead back to the goroutine, however soon that returns."""
    # ptrace may take only 50 samples a second, too few in one to tell a share of 2%.
    seconds = 8 if "--ptrace" in flags else 1
    run(UNSPOOL, "record", *flags, "-o", WORK / "profile", "--", program, seconds)
    lines = run(UNSPOOL, "report", "--format", "folded", WORK / "profile").stdout.splitlines()
    counts = {calls: int(count) for calls, count in (line.rsplit(" ", 1) for line in lines)}
    roots = tuple(f"runtime.{name};" for name in ("goexit", "mcall", "morestack", "mstart", "rt0_go"))
    short = {calls: count for calls, count in counts.items() if not calls.partition(";")[2].startswith(roots)}
    assert sum(short.values()) <= 3 + sum(counts.values()) // 50, short
    assert any("main.work;" in calls and leaf in calls for calls in counts), counts
