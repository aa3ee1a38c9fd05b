"""`unspool stack --core`: cores from the kernel and from gcore, whole, damaged and moved."""
import json
import random
import shutil
import struct
import unittest

from harness import *


def segments(image):
    """The type, offset, address and file size of each segment of a 64-bit file."""
    (table,), (count,) = struct.unpack_from("<Q", image, 32), struct.unpack_from("<H", image, 56)
    return [struct.unpack_from("<I4xQQ8xQ", image, table + 56 * index) for index in range(count)]


def files_note(image):
    """The offset of NT_FILE's description."""
    return image.index(b"ELIFCORE\0\0\0\0") + 12


def sorted_by_size(image):
    """Puts the segments and the files in the order of kernel.core_sort_vma, which only the machine's
    owner may turn on. The kernel's sort is not stable, so ties go against the addresses."""
    sizes = {address: size for kind, _, address, size in segments(image) if kind == 1}

    def place(address):
        return sizes.get(address, 0), -address

    result, (table,) = bytearray(image), struct.unpack_from("<Q", image, 32)
    headers = sorted((kind == 1, place(address), image[table + 56 * index:][:56])
                     for index, (kind, _, address, _) in enumerate(segments(image)))
    result[table:table + 56 * len(headers)] = b"".join(header for *_, header in headers)

    (count,), start = struct.unpack_from("<Q", image, files_note(image)), files_note(image) + 16
    names = start + 24 * count
    files = sorted(zip(struct.iter_unpack("<3Q", image[start:names]), image[names:].split(b"\0", count)),
                   key=lambda file: place(file[0][0]))
    listing = b"".join([*(struct.pack("<3Q", *entry) for entry, _ in files),
                        *(name + b"\0" for _, name in files)])
    result[start:start + len(listing)] = listing
    return result


def core_of_a_copy(name):
    program = shutil.copy(subject(), WORK / name)
    with started(program, "park", 3) as child:
        return program, crash_core(child)


class Cores(unittest.TestCase):
    def test_python_and_cxx_equal_eu_stack(self):
        for start, count in (python_with_threads, 5), (cxx_with_threads, 4):
            for dump in gcore, crash_core:
                with self.subTest(f"{start.__name__}, {dump.__name__}"), start() as child:
                    core = dump(child)
                    ours = threads("--raw", "--core", core)
                    self.assertEqual(addresses(ours), eu_stack("--core", core))
                    self.assertEqual([thread["stop"] for thread in ours], ["outermost frame"] * count)
                    core.unlink()

    def test_a_core_is_named_as_its_process_was(self):
        with started(subject(), "alternate-stack") as child:
            suspend(child)
            [live] = threads(child.pid)
            [dead] = threads("--core", crash_core(child))
        dead.pop("signal", None)
        self.assertEqual(dead, live)

    def test_mappings_in_any_order_still_lead_to_their_build_ids(self):
        program, core = core_of_a_copy("sorted")
        expected = threads("--core", core)
        core.write_bytes(sorted_by_size(core.read_bytes()))
        self.assertEqual(threads("--core", core), expected)
        shutil.copy(build("other", "subject.c", "-Wl,--build-id=0x" + "12" * 20), program)
        result = stack("--core", core)
        self.assertIn("build ID", result.stderr)
        self.assertNotIn("descend", result.stdout)

    def test_any_dump_filter_that_keeps_the_stacks(self):
        for bits in "0x1", "0x11", "0x1ff":
            with self.subTest(bits), started(subject(), "park", 3) as child:
                Path(f"/proc/{child.pid}/coredump_filter").write_text(bits)
                live = eu_stack("-p", child.pid)
                wait_for_rest(child.pid)
                self.assertEqual(addresses(threads("--raw", "--core", crash_core(child))), live)

    def test_a_path_too_long_to_open_hides_no_other_file(self):
        with started(subject(), "long-path") as child:
            live = eu_stack("-p", child.pid)
            wait_for_rest(child.pid)
            self.assertEqual(addresses(threads("--raw", child.pid)), live)
            wait_for_rest(child.pid)
            self.assertEqual(addresses(threads("--raw", "--core", crash_core(child))), live)

    def test_the_vdso(self):
        core = WORK / "vdso.core"
        run("gdb", "-nx", "-batch", "-ex", "break main", "-ex", "run", "-ex",
            "break __vdso_clock_gettime", "-ex", "continue", "-ex", f"gcore {core}", "--args",
            subject(), "clock")
        [thread] = threads("--core", core)
        self.assertEqual(thread["frames"][0]["module"], "[vdso]")
        self.assertRegex(functions(thread)[0], "clock_gettime")
        self.assertEqual(thread["stop"], "outermost frame")

    def test_a_kernel_worker_is_not_given_its_creators_frames(self):
        """A container may forbid io_uring, so gdb sets the registers as the kernel does for one."""
        core = WORK / "worker.core"
        run("gdb", "-nx", "-batch", "-ex", "break rest", "-ex", "run", "-ex", "set $pc = 0", "-ex",
            "set $sp = 0", "-ex", f"gcore {core}", "--args",
            build("framed", "subject.c", "-O0", "-fno-omit-frame-pointer"), "deep", 3)
        [thread] = threads("--core", core)
        self.assertEqual([frame["pc"] for frame in thread["frames"]], ["0x0"])

    def test_moved_files_are_found_by_exe_and_by_sysroot(self):
        program, core = core_of_a_copy("moving")
        expected = threads("--core", core)
        home = WORK / "root" / program.relative_to("/")
        home.parent.mkdir(parents=True)
        program.rename(home)
        self.assertIn(f"{program}: not found", stack("--core", core).stderr)
        self.assertIn(f"{core}.txt: not a valid ELF file",
                      stack("--core", core, "--exe", shutil.copy(__file__, f"{core}.txt")).stderr)
        self.assertEqual(threads("--core", core, "--exe", home), expected)
        self.assertEqual(threads("--core", core, "--sysroot", WORK / "root"), expected)

    def test_a_file_with_another_build_id_is_reported_and_not_used(self):
        program, core = core_of_a_copy("rebuilt")
        other = build("other", "subject.c", "-Wl,--build-id=0x" + "12" * 20)
        results = [stack("--core", core, "--exe", other)]
        shutil.copy(other, program)
        for result in results + [stack("--core", core)]:
            self.assertEqual(result.stderr.count("build ID"), 1, result.stderr)
            self.assertIn(f"???[{program} +0x", result.stdout)
            self.assertIn("... the walk stopped: no unwind data", result.stdout)
            self.assertNotIn("descend", result.stdout)

    def test_a_library_whose_headers_have_moved_is_known_by_its_build_id(self):
        path = move_headers(shutil.copy(plugin("p.so"), WORK / "patched.so"))
        with started(subject(), "plugin", path) as child:
            core = crash_core(child)
        self.assertIn("plugin_inner", functions(threads("--core", core)[0]))
        move_headers(shutil.copy(plugin("other.so", function="plugin_other", frame=512), path))
        result = stack("--core", core)
        self.assertIn("build ID", result.stderr)
        self.assertNotIn("plugin_other", result.stdout)

    def test_moved_headers_are_looked_for_in_256_mappings_and_then_left_to_the_file(self):
        for mappings, is_checked in (240, True), (260, False):
            path = move_headers(shutil.copy(plugin("p.so"), WORK / "patched.so"))
            with self.subTest(mappings), started(subject(), "split-gap", mappings, path) as child:
                [live], core = threads(child.pid), crash_core(child)
                for thread in live, *threads("--core", core):
                    self.assertIn("plugin_inner", functions(thread))
                move_headers(shutil.copy(plugin("other.so", function="plugin_other", frame=512), path))
                self.assertEqual("its build ID" in stack("--core", core).stderr, is_checked)

    def test_a_library_that_does_not_load_its_elf_header(self):
        script = WORK / "headless.ld"
        script.write_text("SECTIONS { . = 0x10000; .text : { *(.text*) } }")
        path = plugin("headless.so", f"-Wl,-T,{script}")
        self.assertNotIn((1, 0), [segment[:2] for segment in segments(path.read_bytes())])
        with started(subject(), "plugin", path) as child:
            for thread in threads(child.pid) + threads("--core", crash_core(child)):
                self.assertIn("plugin_inner", functions(thread))
                self.assertEqual(thread["stop"], "outermost frame")

    def test_libraries_inside_an_archive(self):
        for index, (front, flag) in enumerate([(b"PK", "-Wl,--build-id"), (b"PK", "-fuse-ld=lld"),
                                               (subject().read_bytes(), "-Wl,--build-id=none")]):
            contents, starts, path = front, [], WORK / f"archive{index}"
            for function, frame in ("plugin_inner", 256), ("plugin_other", 512):
                contents += bytes(-len(contents) % 0x10000)
                starts.append(len(contents))
                contents += plugin(f"{function}{flag}", flag, "-nostdlib", f"-Wl,-e,{function}",
                                   function=function, frame=frame).read_bytes()
            path.write_bytes(contents)
            with self.subTest(flag), started(subject(), "archive", *starts, path) as child:
                fixed = run(UNSPOOL, "fix", input=stack("--raw", child.pid).stdout).stdout
                self.assertRegex(fixed, r"(?s)plugin_other \(.*plugin.c.*plugin_inner \(.*plugin.c")
                for thread in threads(child.pid) + threads("--core", crash_core(child)):
                    inside = [(frame["function"], frame["module"], frame["method"])
                              for frame in thread["frames"] if str(path) in frame["module"]]
                    self.assertEqual(inside, [("plugin_other", f"{path}!{starts[1]:#x}", "cfi"),
                                              ("plugin_inner", f"{path}!{starts[0]:#x}", "cfi")])
                    self.assertEqual(thread["stop"], "outermost frame")

    def test_a_file_that_changed_after_the_dump_needs_a_build_id_or_our_word(self):
        flag = "-Wl,--build-id=none"
        path = shutil.copy(plugin("inner.so", flag), WORK / "rebuilt.so")
        with started(subject(), "plugin", path) as child:
            core = crash_core(child)
        self.assertIn("plugin_inner", functions(threads("--core", core)[0]))
        # An upgrade leaves the time at which its files were built.
        while path.stat().st_ctime_ns <= core.stat().st_mtime_ns:
            shutil.copy2(plugin("renamed.so", flag, function="plugin_other"), path)
            os.utime(path, (0, 0))
        result = stack("--core", core)
        self.assertIn("changed after the core", result.stderr)
        self.assertNotIn("plugin_other", result.stdout)
        shutil.copy(WORK / "inner.so", path)
        self.assertIn("plugin_inner", stack("--core", core, "--sysroot", "/").stdout)

    def test_a_library_in_a_gap_between_the_programs_segments(self):
        program = build("gapped", "subject.c", "-no-pie",
                        "-Wl,-Ttext-segment=0x10000000,-z,separate-code,-z,max-page-size=0x200000")
        for start in 0x10100000, 0x10300000:
            path = plugin(f"{start}.so", f"-Wl,-Ttext-segment={start:#x}")
            with self.subTest(start), started(program, "plugin", path) as child:
                self.assertIn(f"\n{start:x}-", Path(f"/proc/{child.pid}/maps").read_text())
                for thread in threads(child.pid) + threads("--core", crash_core(child)):
                    self.assertIn("plugin_inner", functions(thread))
                    self.assertEqual(thread["stop"], "outermost frame")

    def test_a_file_in_a_deleted_ones_place_needs_a_build_id_or_our_word(self):
        flag = "-Wl,--build-id=none"
        path = shutil.copy(plugin("inner.so", flag), WORK / "gone.so")
        with started(subject(), "plugin", path) as child:
            path.unlink()
            core = crash_core(child)
        shutil.copy(plugin("same-headers.so", flag, frame=512), path)
        result = stack("--core", core)
        self.assertIn(f"{path}: not found", result.stderr)
        self.assertNotIn("plugin.c", result.stdout)
        shutil.copy(WORK / "inner.so", path)
        self.assertIn("plugin.c", stack("--core", core, "--sysroot", "/").stdout)

    def test_a_truncated_core_gives_what_it_holds(self):
        _, core = core_of_a_copy("cut")
        whole, image = addresses(threads("--core", core)), core.read_bytes()
        notes_end = next(offset + size for kind, offset, _, size in segments(image) if kind == 4)
        end = max(offset + size for _, offset, _, size in segments(image))
        lengths = set()
        for size in [*range(end - 1, notes_end, -end // 20), notes_end - 1]:
            core.write_bytes(image[:size])
            result = stack("--raw", "--json", "--core", core)
            self.assertIn("truncated", result.stderr)
            for tid, pcs in addresses(json.loads(result.stdout)["threads"]).items():
                self.assertEqual(pcs, whole[tid][:len(pcs)])
                lengths.add(len(pcs))
        self.assertIn(max(map(len, whole.values())), lengths)

    def test_what_is_no_core(self):
        _, core = core_of_a_copy("bad")
        image = core.read_bytes()
        big_endian = struct.pack(">16sHHI3QI6H", b"\x7fELF\2\2\1", 4, 21, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0) + bytes(56)
        for content, cause in [(b"", "not a core file"), (b"text\n" * 99, "not a core file"),
                               (subject().read_bytes(), "an ELF file, but not a core file"),
                               (image[:100], "truncated"),
                               (image[:18] + b"\x08\0" + image[20:], "machine: 64-bit MIPS"),
                               (big_endian, "machine: 64-bit big-endian PowerPC64")]:
            core.write_bytes(content)
            self.assertIn(cause, stack("--core", core, status=1).stderr)
        self.assertIn("no such file", stack("--core", WORK / "absent", status=1).stderr)
        self.assertIn("not a regular file", stack("--core", WORK, status=1).stderr)

    def test_damaged_headers_and_notes_end_cleanly(self):
        _, core = core_of_a_copy("damaged")
        image, draw = core.read_bytes(), random.Random(1)
        _, notes, _, size = next(segment for segment in segments(image) if segment[0] == 4)
        places = [*range(64 + 56 * len(segments(image))), *range(notes, notes + min(size, 4096))]
        for _ in range(100):
            damaged = bytearray(image)
            for place in draw.sample(places, 12):
                damaged[place] = draw.choice([0, 0xff, 0x80, draw.randrange(256)])
            core.write_bytes(damaged)
            self.assertIn(stack("--raw", "--core", core, status=None).returncode, (0, 1))

    def test_a_large_core_takes_little_memory(self):
        with started(subject(), "large", 2048) as child:
            core = crash_core(child)
        self.assertGreater(core.stat().st_size, 2 << 30)
        self.assertIn("descend", stack("--core", core).stdout)
        self.assertLess(peak_kib(UNSPOOL, "stack", "--core", core), 64 << 10)
        core.unlink()


def piped(command, path, status=0):
    return run("sh", "-c", f'{command} | "$1" stack --raw --core -', path, UNSPOOL, status=status)


class Compressed(unittest.TestCase):
    TOOLS = "zstd", "xz -0", "gzip -1", "lz4"

    def test_each_format_gives_the_same_stacks_from_a_file_or_a_pipe(self):
        for dump in gcore, crash_core:
            with started(subject(), "park", 3) as child:
                core = dump(child)
            expected = stack("--raw", "--core", core).stdout
            for tool in "cat", *self.TOOLS:
                with self.subTest(f"{dump.__name__}, {tool}"):
                    result = piped(f'{tool} <"$0" | tee "$0.packed"', core)
                    self.assertEqual((result.stdout, result.stderr), (expected, ""))
                    self.assertEqual(stack("--raw", "--core", f"{core}.packed").stdout, expected)

    def test_a_cut_gives_one_warning_and_the_stacks_before_it(self):
        _, core = core_of_a_copy("cut")
        for tool in self.TOOLS:
            result = piped(f'{tool} <"$0" | head -c -3', core)
            self.assertRegex(result.stderr, r"\A.*cut short or damaged.*\n\Z")
            self.assertIn("#03", result.stdout)

    def test_input_that_never_ends_is_not_followed(self):
        _, core = core_of_a_copy("endless")
        self.assertIn("#03", piped('cat "$0" /dev/zero', core).stdout)
        self.assertIn("not a core file", piped("yes | zstd", core, status=1).stderr)

    def test_no_room_is_an_error_that_names_the_folder(self):
        _, core = core_of_a_copy("no-room")
        result = piped(f'export TMPDIR={WORK}; ulimit -f 8; zstd <"$0"', core, status=1)
        self.assertIn(f"cannot unpack it in {WORK}: File too large; set TMPDIR", result.stderr)
        self.assertEqual(list(WORK.glob("unspool-core-*")), [])

    def test_memory_does_not_grow_with_the_core(self):
        with started(subject(), "large", 256) as child:
            core = crash_core(child)
        run("zstd", "-q", "--rm", core)
        self.assertLess(peak_kib(UNSPOOL, "stack", "--raw", "--core", f"{core}.zst"), 24 << 10)


unittest.main()
