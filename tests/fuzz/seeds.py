"""First inputs for the fuzzers, made on the spot by compilers and tools."""
import gzip
import lzma
import random
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import foreign_seeds
import go_seeds
from project import BUILD, SOURCE, run

# In the order of `arches` in cfi.c, with each one's word size.
TARGETS = {"x86_64-linux-gnu": 8, "i686-linux-gnu": 4, "aarch64-linux-gnu": 8,
           "armv7-linux-gnueabihf": 4, "riscv64-linux-gnu": 8}
TABLES = {".eh_frame": ["-fasynchronous-unwind-tables"],
          ".debug_frame": ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g1"]}
PROGRAM = """
__attribute__((noinline)) static int use(volatile char *block) { return *block; }
int fixed(int n) { char block[40]; return n ? use(block) + fixed(n - 1) * n : 0; }
int resized(int n) { return use(__builtin_alloca(n)) + fixed(n); }
int aligned(int n) { _Alignas(64) char block[64]; return use(block) + use(__builtin_alloca(n)); }
"""
# As in walk.c.
REGISTERS, STACK_SIZE, CODE_ADDRESS, STACK_ADDRESS = 34, 512, 0x10000, 0x80000
# As in table.c.
WAYS, WAY_IP_OFFSET = 4, 2


def section(path, name):
    """Returns a section's address and bytes."""
    for fields in (line.split("]")[-1].split() for line in run("readelf", "-SW", path).splitlines()):
        if fields[:1] == [name]:
            address, offset, size = (int(field, 16) for field in fields[2:5])
            return address, path.read_bytes()[offset:offset + size]
    return 0, b""


def sample(draw, path, word):
    """Registers and a stack full of plausible addresses, and then the image."""
    start, code = section(path, ".text")

    def in_code():
        return CODE_ADDRESS + start + draw.randrange(len(code))

    def in_stack():
        return STACK_ADDRESS + draw.randrange(STACK_SIZE // word) * word

    registers = [draw.choice([in_code, in_stack])() for _ in range(REGISTERS - 2)]
    stack = [draw.choice([in_code, in_code, in_stack])() for _ in range(STACK_SIZE // word)]
    return (struct.pack(f"<{REGISTERS}I", *registers, in_code(), STACK_ADDRESS) +
            b"".join(value.to_bytes(word, "little") for value in stack) + path.read_bytes())


def client(draw, path, way):
    """A layout, and then memory: the image up to the end of its code, and a stack."""
    (start, code), (header, table) = section(path, ".text"), section(path, ".eh_frame_hdr")
    end = start + len(code)
    image = path.read_bytes()[:end] + bytes(-end % 8)
    stack = (draw.randrange(start, end).to_bytes(8, "little") for _ in range(STACK_SIZE // 8))
    count, = struct.unpack_from("<I", table, 8)
    # That format counts from the start of the code, and the linker from the header.
    base = header if way == WAY_IP_OFFSET else start
    return (struct.pack("<7I", way, draw.randrange(start, end), len(image), base, end, header, count) +
            image + b"".join(stack))


def from_modules(folder):
    draw, path = random.Random(1), folder / "module.so"
    for number, (target, word) in enumerate(TARGETS.items()):
        for kind, (name, flags) in enumerate(TABLES.items()):
            run("clang", f"--target={target}", "-O1", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld",
                *(["-mno-relax"] if "riscv" in target else []), *flags,
                "-Wl,--build-id,--no-rosegment,-z,norelro", "-xc", "-", "-o", path, input=PROGRAM)
            yield "elf", path.read_bytes()
            for options in (1, 17) if kind == 0 else ():
                code = section(path, ".text")[1]
                yield "infer", struct.pack("<BBH", number, options, draw.randrange(len(code))) + code
            yield "cfi", bytes([2 * number + kind]) + section(path, name)[1]
            yield from (("walk", sample(draw, path, word)) for _ in range(4))
            if target.startswith("x86_64") and name == ".eh_frame":
                yield "jit", section(path, name)[1] + bytes(4)
                yield from (("table", client(draw, path, way)) for way in range(WAYS))


def from_tools(folder):
    text = (SOURCE / "LICENSE").read_bytes()
    (folder / "text").write_bytes(text)
    run("zstd", "--quiet", folder / "text")
    run("lz4", "--quiet", folder / "text", folder / "text.lz4")
    for packed in (zlib.compress(text), gzip.compress(text, mtime=0), lzma.compress(text),
                   (folder / "text.zst").read_bytes(), (folder / "text.lz4").read_bytes()):
        yield "stream", packed
        yield from (("compress", struct.pack("<BH", choice, len(text) - 1) + packed)
                    for choice in range(5))

    run(BUILD / "unspool", "record", "-o", folder / "log", "--", "sh", "-c",
        "i=0; while [ $i -lt 9000 ]; do i=$((i + 1)); done")
    yield "eventlog", (folder / "log").read_bytes()
    for options in ("-o", folder / "perf.data"), ("-o", "-"), ("-z", "-o", "-", "-e", "page-faults:u"):
        stream = subprocess.check_output(["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-c", "100000",
                                          "--call-graph", "dwarf,512", *options, "--", "sh", "-c", "/bin/true; :"])
        yield "perf_data", stream or (folder / "perf.data").read_bytes()

    run("gcc", "-nostdlib", "-static", "-xc", "-", "-o", folder / "crasher",
        input="void _start(void) { __builtin_trap(); }")
    run("gdb", "-batch-silent", "-nx", "-ex", "run", "-ex", f"gcore {folder}/core", folder / "crasher")
    yield "core", (folder / "core").read_bytes()


def from_text():
    yield "maps", b"7f00-7f80 r-xp 0000a000 08:01 42     /lib/a b.so (deleted)"
    yield "expression", bytes.fromhex("7708800b3f1a3b2a332422")
    yield "fix_frame", b"#01: ???[tests/example +0x43a0]"
    yield "fix_frame", b"./program(main+0x1c)[0x55d1a2]"
    yield "fix_frame", b"    #1 0x4c3 in f (/bin/a+0x12) (BuildId: 5e1f09c1)"
    yield "fix_frame", b"\x1b[1m#01:\x1b(B\x1b[m f (\x1b[32ma\\x0a\x1b[0m +0x4) \x1b["
    yield "fix_frame", rb'{"a":"module m (BuildId: 5e)\n #1: ???[\u00e9 +0x1]\n{\"b\":\"x(+0x1)[0x2]\"}"}'
    yield "fix_frame", b"Module m with build-id 5e#012#0  0x10 n/a (m + 0x1)#012Executable: /m"
    yield "fix_frame", b"#00 pc 0010  /a.apk!m.so (offset 0x1) (f(int)+4) (BuildId: 5e)"
    yield "fix_frame", b"m[7]: segfault at 0 ip 1010 sp 7 error 4 in m[10,1000+1000]"
    yield "breakpad", (b"MODULE a b 0 c\nFILE 0 a.c\nINLINE_ORIGIN 0 g\nFUNC 1 40 0 f\n"
                       b"INLINE 0 7 0 0 4 10\n1 20 3 0\nPUBLIC 79 0 h\n")
    yield from (("demangle", line.split("\t")[0].encode())
                for line in (SOURCE / "tests/demangle/spellings.txt").read_text().splitlines())
    yield "generated", b"1000 40 function\n"


def write(corpus):
    with tempfile.TemporaryDirectory() as scratch:
        seeds = [*from_modules(Path(scratch)), *from_tools(Path(scratch)), *from_text(),
                 *foreign_seeds.from_foreign_tools(Path(scratch)),
                 *(("go", program) for program in go_seeds.programs())]
    for number, (target, data) in enumerate(seeds):
        (corpus / target).mkdir(parents=True, exist_ok=True)
        (corpus / target / f"seed-{number}").write_bytes(data)
    folders = corpus / "dwarf", corpus / "symbolizer"
    for folder in folders:
        folder.mkdir(exist_ok=True)
    run(sys.executable, "-B", SOURCE / "tests/symbol/seeds.py", *folders)
