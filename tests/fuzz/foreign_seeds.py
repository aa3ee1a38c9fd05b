"""First inputs for the fuzzers of PE, PDB and Mach-O files."""
import struct

from project import SOURCE, run

UNITS = [SOURCE / "tests/symbol" / name for name in ("shapes.cc", "entry.cc", "plain.c", "signatures.cc")]
SMALL_BLOCK = 512


def repacked(pdb):
    """The same streams in the smallest blocks, so that fewer mutations fall on padding."""
    block, _, _, size, _, place = struct.unpack_from("<6I", pdb, 32)

    def gather(numbers, offset, size):
        count = -(-size // block)
        parts = (pdb[n * block:][:block] for n in struct.unpack_from(f"<{count}I", numbers, offset))
        return b"".join(parts)[:size], offset + 4 * count

    body = bytearray(SMALL_BLOCK)

    def scatter(stream):
        first = len(body) // SMALL_BLOCK
        body.extend(stream + bytes(-len(stream) % SMALL_BLOCK))
        return b"".join(struct.pack("<I", n) for n in range(first, len(body) // SMALL_BLOCK))

    old, _ = gather(pdb, place * block, size)
    count, = struct.unpack_from("<I", old)
    offset = 4 + 4 * count
    directory = old[:offset]
    for size in struct.unpack_from(f"<{count}I", old, 4):
        stream, offset = gather(old, offset, size)
        directory += scatter(stream)
    top = scatter(scatter(directory))
    header = pdb[:32] + struct.pack("<5I", SMALL_BLOCK, 0, len(body) // SMALL_BLOCK, len(directory), 0) + top
    return header + bytes(body[len(header):])


def compiled(folder, *flags):
    run("clang", *flags, "-O2", "-g", "-nostdinc++", "-fno-exceptions", "-fno-stack-protector", "-c", *UNITS, cwd=folder)
    return [folder / f"{unit.stem}.o" for unit in UNITS]


def from_foreign_tools(folder):
    objects = compiled(folder, "--target=x86_64-pc-windows-msvc", "-gcodeview")
    run("lld-link", "/entry:entry", "/subsystem:console", "/nodefaultlib", "/debug", *objects,
        f"/out:{folder}/shop.exe")
    yield "pe", (folder / "shop.exe").read_bytes()
    yield "pdb", repacked((folder / "shop.pdb").read_bytes())

    objects = compiled(folder, "--target=x86_64-apple-macos11")
    run("ld64.lld-14", "-arch", "x86_64", "-platform_version", "macos", "11", "11", "-e", "_entry",
        *objects, "-o", folder / "shop")
    run("dsymutil", "--flat", folder / "shop", "-o", folder / "dsym")
    run("llvm-lipo-14", "-create", objects[2], "-output", folder / "fat")
    for style in "darwin", "gnu":
        run("llvm-ar-14", f"--format={style}", "qc", folder / style, *objects[2:])
    yield from (("macho", (folder / name).read_bytes()) for name in ("shop", "fat", "darwin", "gnu"))
    yield from (("symbolizer", (folder / name).read_bytes()) for name in ("shop.exe", "dsym", "fat"))
    run("clang", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code", "-xc", "-", "-o", folder / "stubs",
        input="void callee(void); void caller(void) { callee(); }")
    yield "symbolizer", (folder / "stubs").read_bytes()
