"""A Go from conda-forge, whose table and runtime differ from those of Debian's. It is the newest,
unless an argument names another release."""
import os
import sys

from scenes import build, check_busy, check_profile, check_program, run

release = sys.argv[1] if len(sys.argv) > 1 else "1.26"
prefix = run(f"{os.environ['SRCDIR']}/build-aux/conda-tool", f"go-nocgo={release}", timeout=600).stdout
program = build(f"{prefix.strip()}/go/bin/go", "stripped", "-ldflags=-s -w", cgo=True)
check_program(program)
check_busy(program)
check_profile(program, "runtime.asmcgocall;")
