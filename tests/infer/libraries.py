"""Profiles code that is full of assembly without CFI, and says how many stacks reach the root."""
import re
import subprocess
import tempfile
from pathlib import Path

from project import BUILD, SOURCE, finish

FFMPEG = "ffmpeg", "-nostdin", "-loglevel", "error"
CLIP = "-f", "lavfi", "-i", "testsrc2=size=640x360:duration=1,noise=alls=12:allf=t"
ENCODERS = {"MJPEG": ["mjpeg"], "H.264": ["libx264", "-preset", "fast"],
            "AV1": ["libaom-av1", "-cpu-used", "8", "-usage", "realtime", "-b:v", "1M"]}
# A stripped program's _start has no name, and is known by what it calls.
ROOT = re.compile(r"[^;]*;(_start|_dl_start_user|_*clone3?|[^;]*;__libc_start_main\w*)(;|$)")


def workloads(folder):
    program = folder / "workload"
    subprocess.run(["gcc", "-O2", SOURCE / "tests/infer/workload.c", "-lgmp", "-lnettle", "-o", program],
                   check=True)
    yield "gmp", [program, "gmp"]
    yield "nettle", [program, "nettle"]
    for name, encoder in ENCODERS.items():
        clip = folder / f"{name}.mkv"
        subprocess.run([*FFMPEG, *CLIP, "-c:v", *encoder, clip], check=True)
        yield f"ffmpeg, {name}", [*FFMPEG, "-stream_loop", "60", "-i", clip, "-f", "null", "-"]


def problems(folder):
    for name, command in workloads(folder):
        log = folder / "profile.log"
        subprocess.run([BUILD / "unspool", "record", "-o", log, "--", *command], check=True,
                       stderr=subprocess.DEVNULL)
        report = subprocess.run([BUILD / "unspool", "report", "-f", "folded", log], check=True, text=True,
                                capture_output=True)
        stacks = [line.rsplit(" ", 1) for line in report.stdout.splitlines()]
        rooted = sum(int(count) for stack, count in stacks if ROOT.match(stack))
        share = 100 * rooted / sum(int(count) for _, count in stacks)
        summary = re.search(r"[\d.]+% of stacks are complete.*", report.stderr)
        print(f"{name}: {share:.1f}% reach the root; {summary[0]}", flush=True)
        if share < 98:
            yield f"{name}: under 98% of stacks reach the root"


with tempfile.TemporaryDirectory() as scratch:
    finish(list(problems(Path(scratch))))
