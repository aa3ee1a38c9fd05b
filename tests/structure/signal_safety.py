"""Links every function whose header calls it async-signal-safe, with all that it can reach and
nothing else, and fails if that needs any more of the C library than a short list."""
import tempfile
from pathlib import Path

from project import BUILD, CC, exports, finish, run, symbols

ALLOWED = {
    # On POSIX's list, in signal-safety(7).
    "memchr", "memcmp", "memcpy", "memmove", "memset", "strchr", "strcmp", "strcpy", "strcspn",
    "strlen", "strncmp", "strnlen", "strrchr", "strspn", "strstr", "pthread_self",
    "clock_gettime", "fstat64", "stat64", "__errno_location",
    # Documented as safe by glibc.
    "_dl_find_object", "getauxval", "memrchr",
    # Data, and what the compiler adds.
    "_r_debug", "environ", "__environ", "_DYNAMIC", "__stack_chk_fail", "__stack_chk_guard",
}
# Constructors and destructors run outside any handler, but the linker would keep them.
NO_CONSTRUCTORS = "SECTIONS { /DISCARD/ : { *(.init_array* .fini_array*) } } INSERT BEFORE .text;"


def imports(functions):
    """What a library of these functions alone would need from outside."""
    with tempfile.TemporaryDirectory() as folder:
        versions, layout, library = (Path(folder, name) for name in ("versions", "layout", "safe.so"))
        versions.write_text(f"{{ global: {'; '.join(functions)}; local: *; }};")
        layout.write_text(NO_CONSTRUCTORS)
        run(*CC, "-shared", "-nostdlib", "-o", library, f"-Wl,--version-script={versions}",
            f"-Wl,-T,{layout},--gc-sections,--whole-archive", BUILD / "static/libunspool.a",
            "-Wl,--no-whole-archive", "-lgcc")
        return symbols(library, "--dynamic", "--undefined-only")


def problems():
    safe = sorted(name for name, safety in exports().items() if safety.startswith("Async"))
    assert "unspool_backtrace" in safe
    assert "malloc" in imports(["unspool_stack_strings"]), "the check sees no imports"
    if imports(safe) <= ALLOWED:
        return
    for name in safe:
        if unsafe := imports([name]) - ALLOWED:
            yield f"{name} can reach {', '.join(sorted(unsafe))}"


finish(problems())
