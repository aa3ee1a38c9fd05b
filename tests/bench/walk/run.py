"""Measures local walks beside libunwind, LLVM's libunwind, libgcc and frame pointers.

Usage: run.py LIBDIR FOLDER [shapes|places|scale|real...]

LIBDIR holds an installed unspool. The programs are built in FOLDER, with $CC, and the chart goes to
FOLDER/walk.svg. Each figure is the least of several alternating runs, since noise only adds time.
"""
import itertools
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import chart

HERE = Path(__file__).resolve().parent
CC = shlex.split(os.environ.get("CC", "cc"))
RUNS = int(os.environ.get("RUNS", 7))
FRAME_POINTERS = "-fno-omit-frame-pointer"
SHAPES = {"same": "the same stack", "drift": "the inner quarter changes", "wide": "all changes"}
PLACES = {"fiber": "On 16 fibers in turn", "handler": "In a signal handler",
          "altstack": "In a handler on an alternate stack", "plugins": "Through ten libraries from dlopen"}
REAL_PROGRAMS = {
    # A compiler reading large headers: deep, varied stacks through two huge libraries.
    "clang": ["/usr/bin/clang", "-x", "c++", "-std=c++17", "-fsyntax-only", "-fintegrated-cc1",
              "-include", "regex", os.devnull],
    # An interpreter that recurses through C, some of it in modules from dlopen.
    "python3": [sys.executable, "-c", "import decimal, json\n"
                "def grow(n): return list(map(grow, [n - 1] * 2)) if n else "
                "json.loads('[1.5]', parse_float=decimal.Decimal)\ngrow(15)"],
    # Generated code that is not registered. node alone is built with frame pointers.
    "node": ["node", "-e", "const grow = n => n ? [0, 1].map(() => grow(n - 1)) : JSON.parse('[1.5]');"
             "for (let i = 0; i < 12; i++) grow(15)"],
}


def compiled(output, source, *flags):
    output, source = Path(output), HERE / source
    output.parent.mkdir(exist_ok=True)
    if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
        subprocess.run([*CC, "-O2", "-D_GNU_SOURCE", "-Wl,-z,now", source, "-o", output, *flags],
                       check=True)
    return output.resolve()


def library(output, source, *flags):
    return compiled(output, source, "-shared", "-fPIC", *flags)


def copy_modules(count):
    first = library("modules/0.so", "hop.c", "-Wl,--build-id")
    for number in range(1, count):
        shutil.copy(first, f"modules/{number}.so")
    return first.parent


def least(measure, cases):
    rounds = [[measure(case) for case in cases] for _ in range(RUNS)]
    return dict(zip(cases, map(min, zip(*rounds))))


def print_table(heading, columns, rows):
    print(f"\n| {heading} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, cells in rows:
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}" if value < 10 else f"{value:.1f}"


class Bench:
    def __init__(self, libdir):
        def walker(folder, source, *flags):
            return library(f"{folder}/libwalker.so", f"{source}_walker.c", *flags).parent

        libunwind = walker("libunwind", "libunwind", "-lunwind")
        (libdir / "unspool/compat/libunwind.so.8").stat()
        # The folders that give each unwinder, as LD_LIBRARY_PATH.
        self.paths = {
            "unspool": [walker("unspool", "unspool", f"-I{HERE.parents[2]}/include", f"-L{libdir}",
                               "-lunspool"), libdir],
            "drop-in": [libunwind, libdir / "unspool/compat"],
            "libunwind": [libunwind],
            "libgcc": [walker("libgcc", "itanium", "-lgcc_s")],
            "LLVM libunwind": [walker("llvm", "itanium", "-l:libunwind.so.1")],
            "frame pointers": [walker("pointers", "frame_pointer", FRAME_POINTERS)],
        }
        self.link = "-Lpointers", "-lwalker"

    def printed(self, unwinder, *command, **variables):
        """Runs a program with an unwinder, and returns the numbers that it prints."""
        variables["LD_LIBRARY_PATH"] = ":".join(map(str, self.paths[unwinder]))
        output = subprocess.check_output(list(map(str, command)), env={**os.environ, **variables})
        return list(map(float, output.split()))

    def shapes(self):
        """The cost of a frame, of the first walk, and of loading the library."""
        plain = compiled("shapes", "shapes.c", *self.link)
        framed = compiled("shapes-framed", "shapes.c", FRAME_POINTERS, *self.link)
        plugin = library("shapes.so", "shapes.c", *self.link)
        load = compiled("load", "load.c")
        groups = {}

        def row(name, command, unwinders, scale=1):
            costs = least(lambda unwinder: self.printed(unwinder, *command(unwinder))[0] / scale,
                          unwinders)
            cells = [figure(costs[unwinder]) if unwinder in costs else "" for unwinder in self.paths]
            ratios = [f"{costs['libunwind'] / costs[ours]:.1f}" for ours in ("unspool", "drop-in")]
            return costs, (name, cells + ratios)

        def rows():
            tables = [name for name in self.paths if name != "frame pointers"]
            for method, unwinders in ("backtrace", list(self.paths)), ("step", tables[:3]):
                def command(unwinder):
                    return framed if unwinder == "frame pointers" else plain, method, shape

                for shape, meaning in SHAPES.items():
                    groups[f"{method.capitalize()}: {meaning}"], cells = row(
                        f"{method}.{shape} (ns/frame)", command, unwinders)
                    yield cells
                shape = "first"
                yield row(f"{method}.first (µs)", command, unwinders, 1000)[1]
            yield row("backtrace.plugin (ns/frame)", lambda _: (load, plugin, "backtrace", "drift"),
                      tables)[1]
            yield row("load (µs)", lambda _: (load, "libwalker.so"), tables, 1000)[1]

        print_table("Walk", [*self.paths, "libunwind ÷ unspool", "libunwind ÷ drop-in"], rows())
        Path("walk.svg").write_text(chart.draw("Nanoseconds per frame: less is better", groups))
        print(f"\nThe chart is in {Path('walk.svg').resolve()}")

    def places(self):
        """The cost of a frame where runtimes and profilers walk, while the inner quarter changes."""
        program = compiled("shapes", "shapes.c", *self.link)
        copy_modules(10)

        def rows():
            for place, meaning in PLACES.items():
                costs = least(lambda name: self.printed(name, program, "backtrace", "drift", place)[0],
                              unwinders)
                yield meaning, [*map(figure, costs.values()), f"{costs['libunwind'] / costs['unspool']:.1f}"]

        unwinders = "unspool", "drop-in", "libunwind"
        print_table("Place (ns/frame)", [*unwinders, "libunwind ÷ unspool"], rows())

    def scale(self):
        """Growth with threads, depth and modules."""
        program = compiled("scale", "scale.c", "-pthread", *self.link)
        modules = copy_modules(1000)

        def rows():
            for name, kind, base, large in (("2 threads against 1 (ns/walk)", "threads", 1, 2),
                                            ("10⁶ frames against 10⁵ (ns/frame)", "depth", 10**5, 10**6),
                                            ("1,000 modules against 10 (ns/frame)", "modules", 10, 1000)):
                cases = [(unwinder, size) for unwinder in unwinders for size in (large, base)]
                costs = least(lambda case: self.printed(case[0], program, kind, case[1], modules)[0],
                              cases)
                yield name, [f"{figure(costs[unwinder, large])} ÷ {figure(costs[unwinder, base])} = "
                             f"{costs[unwinder, large] / costs[unwinder, base]:.2f}"
                             for unwinder in unwinders]

        unwinders = "unspool", "libunwind"
        print_table("Growth", unwinders, rows())

    def real(self):
        """Large programs that are sampled or walk at every malloc, by our hook and under tcmalloc."""
        hook = str(library("in_program.so", "in_program.c", FRAME_POINTERS, *self.link))

        def run(unwinder, program, place):
            return self.printed(unwinder, *REAL_PROGRAMS[program], LD_PRELOAD=hook, WALK_AT=place,
                                PYTHONMALLOC="malloc")

        def rows():
            for place, program in itertools.product(("timer", "malloc"), REAL_PROGRAMS):
                able = unwinders if program == "node" else unwinders[:-1]
                results = least(lambda name: run(name, program, place), able)
                added = results["unspool"][2] - run("frame pointers", program, "nothing")[2]
                yield f"{program}, at {place}", [
                    *(f"{figure(results[name][0])} ({results[name][1]:.0f})" if name in able else ""
                      for name in unwinders), "" if program == "node" else f"{added:,.0f}"]

        unwinders = "unspool", "libunwind", "frame pointers"
        print_table("ns/frame (frames/walk)", [*unwinders, "KiB that unspool adds"], rows())

        def profiled(unwinder):
            start = time.perf_counter()
            self.printed(unwinder, "sh", "-c", 'exec "$@" 2>/dev/null', "sh", sys.executable, "-c",
                         "import json; [json.dumps(list(range(300, 400))) for _ in range(500)]",
                         LD_PRELOAD="libtcmalloc.so.4", HEAPPROFILE="heap", PYTHONMALLOC="malloc",
                         TCMALLOC_STACKTRACE_METHOD="libunwind")
            return (time.perf_counter() - start) * 1000

        whole_runs = least(profiled, ("drop-in", "libunwind"))
        print_table("Whole run (ms)", list(whole_runs),
                    [("python3 under tcmalloc's heap profiler", list(map(figure, whole_runs.values())))])


def main(libdir, folder, *parts):
    libdir = Path(libdir).resolve()
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    bench = Bench(libdir)
    for part in parts or ("shapes", "places", "scale", "real"):
        getattr(bench, part)()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
