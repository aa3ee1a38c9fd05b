"""Version 1 of the log format, written from doc/formats.md and sharing nothing with the library.

Every release must read what this writes, so its bytes never change: a test pins their hash.
"""
import struct

VARIES = 0xFFFF
NO_CAPABILITY = 0xFFFF

# Name: number, description, values as struct spells them, and whether bytes follow.
TYPES = {
    "origin": (1000, "unspool origin", "II", False),
    "thread_create": (0, "Create thread", "I", False),
    "thread_run": (1, "Run thread", "I", False),
    "thread_stop": (2, "Stop thread", "IHI", False),
    "block": (18, "Block marker", "IQH", False),
    "message": (19, "User message", "", True),
    "capset_create": (25, "Create capset", "IH", False),
    "capset_delete": (26, "Delete capset", "I", False),
    "capset_assign": (27, "Add to capset", "IH", False),
    "capset_remove": (28, "Remove from capset", "IH", False),
    "runtime": (29, "Runtime name", "I", True),
    "arguments": (30, "Program arguments", "I", True),
    "environment": (31, "Program environment", "I", True),
    "pid": (32, "Process ID", "II", False),
    "parent": (33, "Parent process ID", "II", False),
    "wall_clock": (43, "Wall clock time", "IQI", False),
    "thread_label": (44, "Thread label", "I", True),
    "capability_create": (45, "Create capability", "H", False),
    "capability_delete": (46, "Delete capability", "H", False),
    "marker": (58, "User marker", "", True),
    "dropped": (1001, "unspool dropped", "Q", False),
    "module": (1002, "unspool module", "QQQQB", True),
    "frame": (1003, "unspool frame", "QQQQ", False),
    "stack": (1004, "unspool stack", "QB", False),
    "sample": (1005, "unspool sample", "QBQ", False),
    "type": (1006, "unspool type", "H", True),
    "declared": (1007, "unspool declared", "H", True),
    "jit_add": (1008, "unspool JIT add", "QQ", True),
    "jit_remove": (1009, "unspool JIT remove", "Q", False),
    "raise": (1010, "unspool raise", "Q", True),
    "cache_flush": (1011, "unspool cache flush", "", False),
    "cache_resize": (1012, "unspool cache resize", "Q", False),
}
END = b"\xff\xff"


def type_record(number, description, values, varies, extra=b""):
    size = VARIES if varies else struct.calcsize(">" + values)
    return (b"etb\0" + struct.pack(">HHI", number, size, len(description)) + description.encode()
            + struct.pack(">I", len(extra)) + extra + b"ete\0")


def header(types=TYPES, version=1):
    signature = b"unspool\0" + struct.pack(">HQ", version, 0)
    records = (type_record(*layout, signature if name == "origin" else b"")
               for name, layout in types.items())
    return b"hdrbhetb" + b"".join(records) + b"hetehdredatb"


def event(name, time, *values, text=b"", types=TYPES):
    number, _, layout, varies = types[name]
    payload = struct.pack(">" + layout, *values) + text
    length = struct.pack(">H", len(payload)) if varies else b""
    return struct.pack(">HQ", number, time) + length + payload


def block(events, pid=100, tid=100, capability=NO_CAPABILITY):
    body = event("origin", 0, pid, tid) + b"".join(events)
    return event("block", 0, 24 + len(body), 0, capability) + body


def sample(time, frame, weight=1_000_000, stop=0, period=1_000_000):
    return event("stack", time, frame, stop) + event("sample", time, weight, 0, period)


def generated_functions(names):
    """Registers a function for each name, and gives the events and each one's address."""
    starts = [0x1000 * (i + 1) for i in range(len(names))]
    return [event("jit_add", 0, start, 0x100, text=name) for start, name in zip(starts, names)], starts
