"""The builds of the library that the matrix tests, and how to compile and run programs for each."""
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
NATIVE = Path(os.environ.get("UNSPOOL_BUILD", SOURCE / "build")).resolve()
OUTPUT = NATIVE / "matrix"
COMMAND_SECONDS = 900


class Failure(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Failure(message)


def run(*command, status=0, **options):
    """Returns what a command printed, if it ends with `status`."""
    command = [str(word) for word in command]
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                 stderr=subprocess.PIPE, text=True, errors="replace",
                                 start_new_session=True, **options)
    except OSError as error:
        raise Failure(f"{command[0]}: {error.strerror}; ./bootstrap matrix installs it") from None
    try:
        out, errors = child.communicate(timeout=COMMAND_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)
        out, errors = child.communicate()
    if child.returncode != status:
        lines = [line for line in (out + errors).splitlines() if not line.startswith(("ok ", "  CC", "  GEN"))]
        raise Failure("\n".join([f"{' '.join(command)}: status {child.returncode}", *lines[-40:]]))
    return out


@dataclass(frozen=True)
class Build:
    name: str
    compiler: str
    triplet: str = ""  # Only for another CPU.
    emulator: str = ""  # Only for a CPU whose programs an x86-64 kernel cannot run.
    flags: str = ""
    settings: tuple = ()  # More arguments for configure.
    goals: tuple = ("all",)

    @property
    def folder(self):
        return NATIVE if self.name == "native" else OUTPUT / self.name

    @property
    def sysroot(self):
        return f"/usr/{self.triplet}" if self.emulator else "/"

    def make(self, jobs):
        if self.folder == NATIVE:
            require((NATIVE / "unspool").exists(), f"{NATIVE} holds no build; run ./bootstrap matrix")
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "Makefile").exists():
            host = [f"--host={self.triplet}"] if self.triplet else []
            run(os.path.relpath(SOURCE / "configure", self.folder), *host, "--enable-werror",
                f"CC={self.compiler}", f"CFLAGS=-O2 {self.flags}", *self.settings, cwd=self.folder)
        run("make", "-sk", "V=0", f"-j{jobs}", *self.goals, cwd=self.folder)

    def compile(self, output, *arguments, compiler=None):
        """Runs the compiler on files that are named from the top of the source tree."""
        run(*(compiler or self.compiler).split(), "-O2", *self.flags.split(), "-D_GNU_SOURCE",
            "-Iinclude", "-Isrc", "-Itests", "-fasynchronous-unwind-tables", "-fomit-frame-pointer",
            *arguments, "-o", output, cwd=SOURCE)
        return output

    def environment(self):
        """Returns what the tests of `make check` expect to find in theirs."""
        emulator = {"EMULATOR": " ".join(self.runner())} if self.emulator else {}
        return os.environ | emulator | {
            "SRCDIR": str(SOURCE), "BUILDDIR": str(self.folder), "HOST_ARCH": self.name,
            "CC": self.compiler, "CXX": self.compiler.replace("gcc", "g++")}

    def runner(self, *options):
        """Returns the words that go before one of this build's programs."""
        words = self.emulator.split()[:1 if "-cpu" in options else None]
        return [*words, "-L", self.sysroot, *options] if words else []


def cross(name, triplet, **rest):
    return Build(name, f"{triplet}-gcc", triplet, **rest)


LIBRARY_ONLY = ("libunspool.la", "static/libunspool.a")
LLVM_TOOLS = ("AR=llvm-ar", "NM=llvm-nm", "RANLIB=llvm-ranlib")

native = Build("native", "gcc")
# qemu's own cipher for signatures is many times faster than the architecture's. With SVE, its
# sigreturn takes d8 to d15 from the wrong record, so only the checks that need SVE turn it on.
aarch64 = cross("aarch64", "aarch64-linux-gnu",
                emulator="qemu-aarch64 -cpu max,pauth-impdef=on,sve=off,sme=off",
                flags="-mbranch-protection=standard")
riscv64 = cross("riscv64", "riscv64-linux-gnu", emulator="qemu-riscv64")
ppc64le = cross("ppc64le", "powerpc64le-linux-gnu", emulator="qemu-ppc64le")
s390x = cross("s390x", "s390x-linux-gnu", emulator="qemu-s390x")
arm = cross("arm", "arm-linux-gnueabihf", emulator="qemu-arm")
i386 = cross("i386", "i686-linux-gnu", flags="-fcf-protection")
musl = Build("musl", "musl-gcc")
gcc_lto = Build("gcc-lto", "gcc", flags="-flto -fcf-protection", goals=LIBRARY_ONLY)
clang_lto = Build("clang-lto", "clang", flags="-flto", settings=LLVM_TOOLS, goals=LIBRARY_ONLY)
clang = Build("clang", "clang", goals=LIBRARY_ONLY)
