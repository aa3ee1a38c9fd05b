"""Links every function whose header calls it async-signal-safe, with all that it can reach and
nothing else, and fails if that needs any more of the C library than a short list."""
import tempfile
from pathlib import Path

from project import BUILD, CC, exports, finish, run, symbols

ALLOWED = {
    # On POSIX's list, in signal-safety(7).
    "memchr", "memcmp", "memcpy", "memmove", "memset", "strchr", "strcmp", "strcpy", "strcspn",
    "strlen", "strncmp", "strnlen", "strrchr", "strspn", "strstr", "pthread_self",
    "clock_gettime", "fstatat64", "geteuid", "sigaction", "sigfillset",
    "__errno_location",
    # A bare system call.
    "clone",
    # Documented as safe by glibc.
    "_dl_find_object", "getauxval", "memrchr",
    # Data, and what the compiler adds.
    "_r_debug", "__libc_single_threaded", "environ", "__environ", "_DYNAMIC",
    "_dl_ns", "_dl_load_adds", "__stack_chk_fail", "__stack_chk_guard",
}
ALLOWED_IN_A_CRASH = {"__sigsetjmp", "siglongjmp", "__longjmp_chk", "stderr"}


def imports(archive, functions):
    """What a library of these functions alone would need from outside."""
    versions, library = archive.with_name("versions"), archive.with_name("safe.so")
    versions.write_text(f"{{ global: {'; '.join(functions)}; local: *; }};")
    run(*CC, "-shared", "-nostdlib", "-o", library, f"-Wl,--version-script={versions}",
        "-Wl,--gc-sections,--whole-archive", archive, "-Wl,--no-whole-archive", "-lgcc")
    return symbols(library, "--dynamic", "--undefined-only")


def problems(archive):
    # Constructors and destructors run outside any handler, but the linker would keep them.
    run("objcopy", "--remove-section=.init_array*", "--remove-section=.fini_array*",
        BUILD / "static/libunspool.a", archive)
    safe = sorted(name for name, safety in exports().items() if safety.startswith("Async"))
    assert "unspool_backtrace" in safe
    assert imports(archive, ["unspool_stack_strings"]) - ALLOWED, "the check sees no imports"
    # The crash handler is not public, and is reached only from the call that installs it.
    if unsafe := imports(archive, ["unspool_crash_install"]) - ALLOWED - ALLOWED_IN_A_CRASH:
        yield f"the crash handler can reach {', '.join(sorted(unsafe))}"
    if imports(archive, safe) <= ALLOWED:
        return
    for name in safe:
        if unsafe := imports(archive, [name]) - ALLOWED:
            yield f"{name} can reach {', '.join(sorted(unsafe))}"


with tempfile.TemporaryDirectory() as folder:
    finish(problems(Path(folder, "library.a")))
