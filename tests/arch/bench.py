"""Measures the time per frame on i386 beside x86-64, on one machine in one run."""
import dataclasses
import os
import sys

from toolchain import LIBRARY_ONLY, OUTPUT, Failure, i386, native, run

RUNS = int(os.environ.get("RUNS", 7))
SOURCES = ["tests/bench/walk/shapes.c", "tests/bench/walk/unspool_walker.c"]


def main():
    dataclasses.replace(i386, goals=LIBRARY_ONLY).make(len(os.sched_getaffinity(0)))
    programs = [build.compile(OUTPUT / f"shapes-{build.name}", *SOURCES,
                              build.folder / "static/libunspool.a") for build in (native, i386)]
    print("\n| ns per frame | x86-64 | i386 | ratio |\n|---|--:|--:|--:|")
    for method in ("backtrace", "step"):
        for shape in ("same", "drift", "wide"):
            rounds = [[float(run(program, method, shape)) for program in programs]
                      for _ in range(RUNS)]
            wide, narrow = map(min, zip(*rounds))
            print(f"| {method}, {shape} | {wide:.2f} | {narrow:.2f} | {narrow / wide:.2f} |")


try:
    main()
except Failure as failure:
    sys.exit(str(failure))
