"""Programs from Debian's Go, linked in each way that moves or hides the table."""
import struct

from scenes import WORK, build, check_busy, check_profile, check_program

STRIP = "-ldflags=-s -w"

stripped = build("go", "stripped", STRIP)
check_program(stripped)
check_busy(stripped)
check_profile(stripped)

# As sstrip leaves it.
image = bytearray(stripped.read_bytes())
struct.pack_into("<Q", image, 40, 0)
struct.pack_into("<2H", image, 60, 0, 0)
(WORK / "sectionless").write_bytes(image)
(WORK / "sectionless").chmod(0o755)
check_program(WORK / "sectionless")

cgo = build("go", "cgo", cgo=True)
check_program(cgo, has_c_names=True)
check_busy(cgo)
check_profile(cgo, "runtime.asmcgocall;spin_in_c")
check_profile(cgo, "runtime.asmcgocall;spin_in_c", "--ptrace")

# The table has no section of its own here, and lld leaves its pointers to the relocations.
pie = build("go", "pie", "-buildmode=pie", f"{STRIP} -extldflags=-fuse-ld=lld", cgo=True)
check_program(pie)
check_profile(pie, "runtime.asmcgocall;")
