"""Tiny Go programs for the fuzzer, since the smallest real one is near a megabyte."""
import struct

NAMES = ["main.main", *(f"runtime.{name}" for name in (
    "systemstack", "asmcgocall", "cgocallback", "morestack", "sigpanic", "nanotime1"))]
TEXT, MODULE_DATA, HEADER = 0x800, 0x100, 0x280


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def program(machine, magic, function_size=16):
    """An ELF file with no sections, loaded at 0. Each byte of a function is in a call that is
    inlined into the byte before."""
    is_old = magic == 0xFFFFFFF0
    names = b"".join(name.encode() + b"\0" for name in NAMES)
    # The size of the frame, the file, the line, and the index of the inlined call.
    tables = [b"\2\4\x20" + varint(function_size - 4), b"\2" + varint(function_size),
              b"\x14" + varint(function_size), b"\0\1" + b"\2\1" * (function_size - 1)]
    values = b"\0" + b"".join(table + b"\0" for table in tables)
    sizes, files, lines, inlined = (values.index(table + b"\0") for table in tables)
    calls = b"".join(struct.pack("<16xI" if is_old else "<8xI4x", outer) for outer in range(function_size))
    index, records = b"", b""
    for number, name in enumerate(NAMES):
        start = number * function_size
        index += struct.pack("<2I", start, 8 * len(NAMES) + 8 + len(records))
        records += struct.pack("<9I", start, names.index(name.encode()), 0, 0, sizes, files, lines, 3, 0)
        records += bytes(0 if is_old else 4) + bytes([0, 2 * bool(number), 0, 4])
        records += struct.pack("<7I", 0, 0, inlined, 0, 0, 0, 0)
    end = len(NAMES) * function_size
    parts = [names, bytes(4), b"main.go\0", values, index + struct.pack("<2I", end, 0) + records]
    offsets = [72 + sum(map(len, parts[:count])) for count in range(6)]
    table = struct.pack("<IH2B8Q", magic, 0, 1, 8, len(NAMES), 1, 0, *offsets[:5]) + b"".join(parts)

    lengths = [len(names), 1, *map(len, parts[2:]), len(NAMES) + 1]
    words = [HEADER, *(word for length in lengths for word in (0, length, length)), 0, TEXT,
             TEXT + end, TEXT, *18 * [HEADER + offsets[5]]]
    # The fuzzer takes its registers and stack from the end.
    rest = (table + calls).ljust(TEXT - HEADER, b"\0") + struct.pack("<Q", TEXT + 8) * 64
    size = HEADER + len(rest)
    image = b"\x7fELF\2\1\1".ljust(16, b"\0")
    image += struct.pack("<2HI3QI6H", 2, machine, 1, TEXT, 64, 0, 0, 64, 56, 2, 0, 0, 0)
    image += struct.pack("<2I6Q", 1, 7, 0, 0, 0, size, size, 8)
    image += struct.pack("<2I6Q", 4, 4, 176, 176, 176, 16, 16, 4) + struct.pack("<3I4s", 4, 0, 4, b"Go")
    image = (image.ljust(MODULE_DATA, b"\0") + struct.pack("<41Q", *words)).ljust(HEADER, b"\0")
    return image + rest


def programs():
    return [program(machine, magic) for machine in (62, 183, 243) for magic in (0xFFFFFFF0, 0xFFFFFFF1)]
