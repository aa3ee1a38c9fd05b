"""Checks on Debian's arm64 kernel, under qemu-system. It runs ARM programs too.

They cover what qemu-user lacks: ptrace, perf events, the kernel's own cores and the vDSO. The guest
has no network and no disk. It runs one script from its initramfs, and sends back the files that the
script wrote as an archive on its console.
"""
import base64
import fcntl
import io
import os
import re
import shlex
import shutil
import tarfile
from pathlib import Path

from local import QUICK, link
from remote import numbers, require_listing, require_stack
from toolchain import require, run

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unspool/arm64-kernel"
MACHINE = ["qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off,sme=off",
           "-m", "512", "-nographic", "-nic", "none", "-no-reboot",
           "-append", "console=ttyAMA0 loglevel=0 panic=-1"]

# What tests/compat/tracer.c can run on ARM, where rows need .debug_frame. Its other cases want
# .eh_frame in every module.
ARM_TRACER_CASES = ["a_traced_child_is_followed_through_dlopen",
                    "a_linkage_table_is_told_from_other_code",
                    "a_thread_that_is_not_traced_is_an_error",
                    "the_accessor_for_file_names_can_be_kept_or_replaced",
                    "an_older_programs_accessors_are_not_overrun",
                    "a_space_serves_many_handles_and_processes",
                    "a_traced_child_resumes_at_an_outer_frame",
                    "set_reg_writes_to_the_thread_and_its_stack"]

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
export PATH=/bin {variables}
cd /out
sh -ex /script >/out/log 2>&1
echo $? >/out/status
echo BEGIN && tar cz . | base64 && echo END
poweroff -f
"""


def fetch_kernel():
    """Unpacks the kernel and busybox of this host's release. apt's own lists are left alone."""
    mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Label: Debian")
    require(mirror, "apt knows no mirror of Debian; add one, and run apt-get update")
    state = CACHE / "apt"
    shutil.rmtree(state, ignore_errors=True)
    (state / "lists/partial").mkdir(parents=True)
    (state / "sources.list").write_text(f"deb {mirror.splitlines()[0]} main\n")
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::Cache": state,
                "Dir::State::Lists": state / "lists", "Dir::State::Status": "/dev/null",
                "Dir::Etc::SourceList": state / "sources.list", "Dir::Etc::SourceParts": "-",
                "Acquire::Languages": "none"}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    run("apt-get", *options, "update", "--error-on=any")
    depends = run("apt-cache", *options, "depends", "linux-image-cloud-arm64")
    image = re.search(r"Depends: (linux-image-\S+)", depends)[1]
    run("apt-get", *options, "download", image, "busybox-static", cwd=state)
    for package in state.glob("*.deb"):
        run("dpkg-deb", "--extract", package, state / "files")
    next(state.glob("files/**/bin/busybox")).rename(CACHE / "busybox")
    next(state.glob("files/boot/vmlinuz-*")).rename(CACHE / "vmlinuz")
    shutil.rmtree(state)


def make_initramfs(build, folder, script, files):
    """Each of the files keeps its path, so that run paths hold and the host can read a core."""
    root = folder / "root"
    for name in "bin", "lib", "proc", "sys", "dev", "tmp", "out":
        (root / name).mkdir(parents=True)
    for pattern in "ld-*", "libc.so.*", "libm.so.*", "libgcc_s.so.*":
        for library in Path(build.sysroot, "lib").glob(pattern):
            shutil.copy(library, root / "lib")
    for file in files:
        copy = root / file.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    shutil.copy(CACHE / "busybox", root / "bin")
    shutil.copy(build.folder / "unspool", root / "bin")
    (root / "script").write_text(script)
    (root / "init").write_text(INIT.format(variables=f"BUILDDIR={shlex.quote(str(build.folder))}"))
    (root / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio --quiet --create --format=newc >../initramfs", cwd=root)
    shutil.rmtree(root)
    return folder / "initramfs"


def boot(build, folder, script, *files):
    """Runs a script that must succeed. What it wrote in its working folder is left in `folder`."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / "vmlinuz").exists():
            fetch_kernel()
    console = run(*MACHINE, "-kernel", CACHE / "vmlinuz",
                  "-initrd", make_initramfs(build, folder, script, files))
    archive = re.search(r"BEGIN\n(.*)\nEND\n", console, re.S)
    require(archive, f"the guest sent no results:\n{console[-2000:]}")
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(archive[1]))) as results:
        for member in filter(tarfile.TarInfo.isfile, results):
            (folder / Path(member.name).name).write_bytes(results.extractfile(member).read())
    log = [line for line in (folder / "log").read_text().splitlines() if not line.startswith("ok ")]
    require((folder / "status").read_text() == "0\n", "\n".join(log[-40:]))


def quoted(*paths):
    return shlex.join(map(str, paths))


def attach_and_core(build, folder):
    """The subject is in a signal handler, which on AArch64 returns into the vDSO."""
    subject = build.compile(folder / "subject", "tests/arch/subject.c")
    boot(build, folder, f"""
        mkfifo /tmp/input /tmp/output
        {quoted(subject)} wait </tmp/input >/tmp/output &
        exec 3>/tmp/input
        while read -r line && [ "$line" != ready ]; do echo "$line"; done </tmp/output >live.pcs
        unspool stack --json $! >live.json
        ulimit -c unlimited
        echo core >/proc/sys/kernel/core_pattern
        echo 0 >/proc/sys/kernel/core_uses_pid
        {quoted(subject)} >core.pcs || unspool stack --json --core core >core.json
        rm snapshot""", subject)
    for name in "live", "core":
        recorded = numbers((folder / f"{name}.pcs").read_text().split())
        listing = (folder / f"{name}.json").read_text()
        require_listing(recorded, listing)
        require(build.name != "aarch64" or "vdso" in listing, f"no frame is in the vDSO: {listing}")
    require_stack(recorded, "--core", folder / "core", "--exe", subject, "--sysroot", build.sysroot)


def signal_frames(build, folder):
    programs = [link(build, folder, test) for test in QUICK]
    boot(build, folder, "\n".join(map(quoted, programs)), *programs)


def profiler(build, folder):
    subject = build.compile(folder / "subject", "tests/arch/reads_clock.c")
    samplers = {"perf": "", "ptrace": "--ptrace"}
    boot(build, folder, "\n".join(
        f"unspool record -F 200 {option} -o /tmp/{name} {quoted(subject)} 2>{name}.errors\n"
        f"unspool report --format folded /tmp/{name} >{name}.folded"
        for name, option in samplers.items()), subject)
    errors = (folder / "perf.errors").read_text()
    require("ptrace" not in errors, f"perf events were not used: {errors}")
    for name in samplers:
        profile = (folder / f"{name}.folded").read_text()

        def samples(pattern):
            return sum(map(int, re.findall(rf"^.*{pattern}.* (\d+)$", profile, re.M)))

        inside = samples("read_clock")
        whole = samples(r"subject;_start;.*;main;watch_clock;read_clock")
        require(inside > 0.5 * samples("") and whole > 0.95 * inside
                and samples(r";main;watch_clock;read_clock;.*clock_gettime"),
                f"the stacks by {name} are not whole:\n{profile}")


def drop_in_tracer(build, folder):
    drop_in, libraries = build.folder / "lib/unspool/compat", build.folder / "lib"
    tracers, commands = [], []
    # The C library is Thumb code, so resuming the first tracer's child switches instruction sets.
    variants, cases = (["-marm -g", "-mthumb -g"], ARM_TRACER_CASES) if build.name == "arm" else ([""], [""])
    for flags in variants:
        tracer = link(build, folder, "compat/tracer", *flags.split(), "-Iinclude/compat", f"-L{drop_in}",
                      f"-Wl,-rpath,{drop_in}:{libraries}", "-lunwind-ptrace", "-lunwind-generic", "-lunwind")
        tracers.append(tracer.rename(folder / f"tracer{len(tracers)}"))
        commands += [f"{quoted(tracers[-1])} {case}" for case in cases]
    boot(build, folder, "\n".join(commands), *tracers, *drop_in.glob("*.so.*"), *libraries.glob("*.so.*"))


ON_A_KERNEL = {
    "kernel-attach-and-core": attach_and_core,
    "kernel-signal-frames": signal_frames,
    "kernel-profiler": profiler,
    "kernel-drop-in-tracer": drop_in_tracer,
}
