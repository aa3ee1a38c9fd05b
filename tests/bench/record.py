"""How much of a program `unspool record` sees, what that costs, and perf.data beside `perf script`.

usage: record.py UNSPOOL FOLDER [SECTION[=SUBJECT]...]

The subjects are built in FOLDER, once. The sections are coverage, stacks, cost, long and perf.
"""
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent.parent
FILES = {
    "table.py": """import sys, numpy, pandas
draw = numpy.random.default_rng(1)
for _ in range(int(sys.argv[1])):
    table = pandas.DataFrame({"key": draw.integers(0, 999, 40000).astype(str), "value": draw.random(40000)})
    table.merge(table.groupby("key").agg(["mean", "std"])["value"], on="key").sort_values("std").to_csv()
""",
    "text.js": """const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
for (let i = 0; i < process.argv[2]; i++) {
  const rows = Array.from({length: 20000}, (_, n) => ({n, text: String(Math.sin(n))}));
  JSON.parse(JSON.stringify(rows)).sort((a, b) => a.text < b.text ? -1 : 1).filter(r => /12+/.test(r.text));
  fib(28);
}
""",
    "Words.java": """import java.util.*;
public class Words {
    public static void main(String[] arguments) {
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            TreeMap<String, Integer> counts = new TreeMap<>();
            for (int n = 0; n < 100000; n++) counts.merge(Integer.toString(n * 7919 % 50021), 1, Integer::sum);
            counts.keySet().stream().map(String::toUpperCase).sorted(Comparator.reverseOrder()).toList();
        }
    }
}
""",
    "words.go": """package main

import ("encoding/json"; "fmt"; "os"; "sort"; "strconv")

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	for i := 0; i < rounds; i++ {
		var words []string
		for n := 0; n < 50000; n++ { words = append(words, fmt.Sprint(n * 7919 % 50021)) }
		text, _ := json.Marshal(words)
		json.Unmarshal(text, &words)
		sort.Strings(words)
	}
}
""",
    "words.rs": """fn main() {
    for _ in 0..std::env::args().nth(1).unwrap().parse().unwrap() {
        let mut counts = std::collections::BTreeMap::new();
        for n in 0..100000u64 { *counts.entry(format!("{}", n * 7919 % 50021)).or_insert(0) += 1; }
        assert!(counts.len() > 1);
    }
}
""",
    "words.c": """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int compare(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }
int main(int count, char **arguments)
{
    static char *words[2000];
    for (int i = 0; i < atoi(arguments[1]); i++) {
        for (int n = 0; n < 2000; n++) snprintf(words[n] = malloc(32), 32, "%g", n * 7919 % 2003 / 7.0);
        qsort(words, 2000, sizeof *words, compare);
        for (int n = 0; n < 2000; n++) free(words[n]);
    }
    return count != 2;
}
""",
    "Makefile": f"""VPATH = {SOURCE}/src/base:{SOURCE}/src/base/container:{SOURCE}/src/compress
CFLAGS = -O2 -D_GNU_SOURCE -I{SOURCE}/src -I{SOURCE}/include -I{SOURCE}/arch
all: error.o intervals.o map.o reader.o sort.o text.o vector.o checksum.o fse.o inflate.o zstd.o
""",
}
BUILDS = ["javac Words.java", "go build -o words_go words.go", "rustc -O words.rs -o words_rust",
          "musl-gcc -O2 -static words.c -o words_musl", "gcc -O2 words.c -o words",
          f"gcc -D_GNU_SOURCE {SOURCE}/tests/record/confine.c -o confine"]
JOBS = {
    "make": ["make", "-sB", "-j2"],
    "go_build": ["sh", "-c", "rm -rf cache; GOCACHE=$PWD/cache go build -a -o /dev/null unicode/utf8 sort strconv"],
    "short": ["sh", "-c", "i=0; while [ $i -lt 1000 ]; do ./words 1; i=$((i + 1)); done"],
}
# The last argument is a count of rounds.
PROGRAMS = {
    "pandas": ["/usr/bin/python3", "table.py", "12"], "node": ["node", "text.js", "40"],
    "java": ["java", "-XX:+PreserveFramePointer", "Words", "30"], "go": ["./words_go", "30"],
    "rust": ["./words_rust", "50"], "musl": ["./words_musl", "600"],
}
SAMPLERS = {"perf events": [], "ptrace": ["./confine", "perf", "--"]}


def run(*command):
    """Gives the wall time, the user and whole CPU times with its children's, and its own CPU time."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    wall, own = time.perf_counter() - start, time.clock_gettime(~child.pid << 3 | 2)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0, command
    return wall, usage.ru_utime, usage.ru_utime + usage.ru_stime, own


def record(unspool, prefix, *command):
    Path("log").unlink(missing_ok=True)
    return run(*prefix, unspool, "record", "-o", "log", "--", *command)


def report(unspool, *arguments):
    result = subprocess.run([unspool, "report", "-f", "folded", *arguments], capture_output=True, text=True,
                            check=True)
    return [line.rsplit(" ", 1) for line in result.stdout.splitlines()], result.stderr


def coverage(unspool, name):
    """As an ordinary user, whose samples are of user time alone."""
    _, user, whole, own = record(unspool, ["./confine", "nobody", "--"], *JOBS[name])
    stacks, _ = report(unspool, "--raw", "log")
    sampled = sum(int(count) for _, count in stacks) / 1000
    stackless = sum(int(count) for stack, count in stacks if stack.endswith("[not sampled]")) / 1000
    user -= own * user / whole
    print(f"coverage.{name:10} {100 * sampled / user:5.1f}% of {user:.2f} s of user time is in the profile, "
          f"{100 * (sampled - stackless) / user:.1f}% with a stack")


def stacks(unspool, name):
    for sampler, prefix in SAMPLERS.items():
        record(unspool, prefix, *PROGRAMS[name])
        print(f"stacks.{name:12} by {sampler}:", re.search(r"\S+ of stacks.*", report(unspool, "log")[1])[0])


def cost(unspool, name):
    """The kernel's work for a sample is in the program's time, so the recorder's own is the rest."""
    alone = run(*PROGRAMS[name])[2]
    for sampler, prefix in SAMPLERS.items():
        _, _, whole, own = record(unspool, prefix, "sh", "-c", '"$@"; grep VmHWM /proc/$PPID/status >peak', "-",
                                  *PROGRAMS[name])
        samples = re.search(r"(\d+) samples", report(unspool, "--raw", "log")[1])[1]
        print(f"cost.{name:14} by {sampler}: the recorder adds {100 * own / (whole - own):.1f}% and has "
              f"{int(Path('peak').read_text().split()[1]) / 1024:.0f} MiB; the program takes "
              f"{(whole - own) / alone:.2f} times its {alone:.2f} s; {int(samples) / (whole - own):.0f} Hz")


def long(unspool, name):
    """With ten times the rounds, reading the program's files and new code counts for less."""
    *command, rounds = PROGRAMS[name]
    _, _, whole, own = record(unspool, [], *command, str(10 * int(rounds)))
    print(f"long.{name:14} by perf events: the recorder adds {100 * own / (whole - own):.1f}% to {whole - own:.0f} s;",
          re.search(r"\S+ of stacks are complete", report(unspool, "--raw", "log")[1])[0])


def perf(unspool, name):
    """The name is a rate for pandas. A stack is whole if it reaches a function that starts a program or a thread."""
    run("perf", "record", "-N", "-F", name, "-e", "cpu-clock:u", "-m", "4096", "--call-graph", "dwarf",
        "-o", "perf.data", "--", *PROGRAMS["pandas"])
    script = ["perf", "script", "--no-inline"]
    start = r"\b(_start|_dl_start_user|\w*clone3?)\b"
    theirs = subprocess.check_output(script, text=True, stderr=subprocess.DEVNULL).strip().split("\n\n")
    ours, _ = report(unspool, "perf.data")
    their_time = min(run(*script)[0] for _ in range(2))
    our_time = min(run(unspool, "report", "-f", "folded", "perf.data")[0] for _ in range(2))
    print(f"perf.{name:14} of {len(theirs)} stacks, {sum(int(n) for s, n in ours if re.search(start, s))} are "
          f"whole, and {sum(bool(re.search(start, s)) for s in theirs)} for perf script; "
          f"{their_time / our_time:.1f} times as fast ({our_time:.3f} s and {their_time:.3f} s)")


SECTIONS = {coverage: JOBS, stacks: PROGRAMS, cost: PROGRAMS, long: PROGRAMS, perf: ["1000", "10000"]}


def main(unspool, folder, *wanted):
    """An ordinary user must be able to reach FOLDER."""
    Path(folder).mkdir(exist_ok=True)
    unspool = shutil.copy(unspool, Path(folder).resolve())
    os.chdir(folder)
    if not Path("confine").exists():
        os.chmod(".", 0o1777)
        for name, text in FILES.items():
            Path(name).write_text(text)
        for command in BUILDS:
            subprocess.run(command.split(), check=True)
    for section, names in SECTIONS.items():
        for name in names:
            if not wanted or {section.__name__, f"{section.__name__}={name}"} & set(wanted):
                section(unspool, name)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) >= 3 else __doc__)
