/* The snapshot and callbacks backends, on a sample of a stopped child. */
#include "remote/tracee.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    MAPPINGS_LIMIT = 64
};

static struct {
    unspool_arch arch;
    int memory;
    uint64_t registers[64];
    size_t registers_size;
    uint64_t sp;
    char stack[256 << 10];
    size_t stack_size;
    unspool_mapping mappings[MAPPINGS_LIMIT]; /* The executable ones alone, as perf records. */
    char paths[MAPPINGS_LIMIT][512];
    size_t mapping_count;
} sample;

static void stop_once(void)
{
    tracee_descend(tracee_stop);
}

static void read_mappings(const char *path)
{
    FILE *maps = fopen(path, "r");
    assert_non_null(maps);
    for (char line[1024], flags[5]; fgets(line, sizeof line, maps);) {
        unspool_mapping *mapping = &sample.mappings[sample.mapping_count];
        char *name = sample.paths[sample.mapping_count];
        *mapping = (unspool_mapping){.size = sizeof *mapping, .path = name};
        int fields = sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %511[^\n]",
                            &mapping->start, &mapping->end, flags, &mapping->offset, name);
        sample.mapping_count += fields == 5 && flags[2] == 'x';
    }
    fclose(maps);
}

static void start_cursor(unspool_cursor *cursor, unspool_space *space)
{
    assert_int_equal(
        unspool_cursor_init_user_registers(cursor, space, sample.registers, sample.registers_size),
        0);
    unspool_cursor_set_argument(cursor, &sample.memory);
}

static int take_sample(void **state)
{
    (void)state;
    int id = tracee_start(stop_once);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", id);
    read_mappings(path);
    snprintf(path, sizeof path, "/proc/%d/mem", id);
    sample.memory = open(path, O_RDONLY);
    struct iovec registers = {sample.registers, sizeof sample.registers};
    assert_int_equal(ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &registers), 0);
    sample.registers_size = registers.iov_len;
    sample.arch = unspool_space_arch(unspool_space_local());
    unspool_cursor cursor;
    start_cursor(&cursor, unspool_space_local());
    sample.sp = unspool_cursor_sp(&cursor);
    ssize_t size = pread(sample.memory, sample.stack, sizeof sample.stack, (off_t)sample.sp);
    assert_true(size > 0);
    sample.stack_size = (size_t)size;
    return 0;
}

static void count_warning(void *count, const char *message)
{
    assert_non_null(strstr(message, "build ID"));
    ++*(int *)count;
}

static int warnings;

static unspool_space *open_snapshot(void)
{
    const unspool_space_options options = {
        .size = sizeof options, .warn = count_warning, .data = &warnings};
    unspool_space *space;
    warnings = 0;
    assert_int_equal(unspool_space_open_snapshot(sample.arch, &options, &space), 0);
    for (size_t i = 0; i < sample.mapping_count; i++)
        assert_int_equal(unspool_space_add_mapping(space, &sample.mappings[i]), 0);
    return space;
}

static unspool_cursor cursor_on_copy(unspool_space *space, size_t size)
{
    unspool_cursor cursor;
    start_cursor(&cursor, space);
    unspool_cursor_set_stack(&cursor, sample.sp, sample.stack, size);
    unspool_cursor_set_fallbacks(&cursor, 0);
    return cursor;
}

static int walk_copy(unspool_space *space, size_t size)
{
    unspool_cursor cursor = cursor_on_copy(space, size);
    int result;
    while ((result = unspool_step(&cursor)) > 0)
        continue;
    return result;
}

static const unspool_mapping *mapping_at(uint64_t address)
{
    for (size_t i = 0; i < sample.mapping_count; i++)
        if (address >= sample.mappings[i].start && address < sample.mappings[i].end)
            return &sample.mappings[i];
    return NULL;
}

static void a_snapshot_gives_the_recorded_frames(void **state)
{
    (void)state;
    unspool_space *space = open_snapshot();
    unspool_cursor cursor = cursor_on_copy(space, sample.stack_size);
    expect_recorded_frames(&cursor);
    unspool_space_close(space);
}

static void running_off_the_copy_has_its_own_reason(void **state)
{
    (void)state;
    unspool_space *space = open_snapshot();
    for (size_t size = 0; size < 200; size++)
        assert_int_equal(walk_copy(space, size), UNSPOOL_ERROR_END_OF_SNAPSHOT);
    unspool_space_close(space);
}

static void no_rule_outlives_its_mapping(void **state)
{
    (void)state;
    unspool_space *space = open_snapshot();
    unspool_mapping own = *mapping_at((uintptr_t)tracee_descend);
    assert_int_equal(walk_copy(space, sample.stack_size), 0);
    assert_int_equal(unspool_space_remove_mappings(space, own.start, own.end), 0);
    assert_int_equal(walk_copy(space, sample.stack_size), UNSPOOL_ERROR_NO_UNWIND_DATA);
    assert_int_equal(unspool_space_add_mapping(space, &own), 0);
    assert_int_equal(walk_copy(space, sample.stack_size), 0);
    own.path = "//anon";
    assert_int_equal(unspool_space_add_mapping(space, &own), 0);
    assert_int_equal(walk_copy(space, sample.stack_size), UNSPOOL_ERROR_NO_UNWIND_DATA);
    unspool_space_close(space);
}

static void expect_code_of(unspool_space *space, const unspool_mapping *mapping, uint64_t start)
{
    enum {
        SPAN = 8 << 10
    };
    /* Pieces of this size straddle the pages. */
    char ours[100], theirs[sizeof ours];
    for (uint64_t offset = 0; offset + sizeof ours < SPAN; offset += sizeof ours) {
        assert_int_equal(
            pread(sample.memory, theirs, sizeof theirs, (off_t)(mapping->start + offset)),
            sizeof theirs);
        assert_int_equal(unspool_space_read(space, start + offset, ours, sizeof ours), 0);
        assert_memory_equal(ours, theirs, sizeof ours);
    }
}

static void no_code_outlives_its_mapping(void **state)
{
    (void)state;
    const unspool_mapping *files[] = {mapping_at((uintptr_t)tracee_descend),
                                      mapping_at((uintptr_t)dlsym(RTLD_NEXT, "qsort"))};
    unspool_space *space;
    assert_int_equal(unspool_space_open_snapshot(sample.arch, NULL, &space), 0);
    for (size_t i = 0; i < 2; i++) {
        unspool_mapping moved = *files[i];
        moved.start = 0x10000000;
        moved.end = moved.start + (files[i]->end - files[i]->start);
        assert_int_equal(unspool_space_remove_mappings(space, 0, UINT64_MAX), 0);
        assert_int_equal(unspool_space_add_mapping(space, &moved), 0);
        expect_code_of(space, files[i], moved.start);
    }
    unspool_space_close(space);
}

static void a_mapping_that_was_cut_short_gives_no_code_past_its_new_end(void **state)
{
    (void)state;
    const unspool_mapping *libc = mapping_at((uintptr_t)dlsym(RTLD_NEXT, "qsort"));
    unspool_mapping below = *mapping_at((uintptr_t)tracee_descend), above = *libc;
    below.end = 0x10000000 + (below.end - below.start);
    below.start = 0x10000000;
    above.start = below.start + 4096;
    above.end = above.start + (libc->end - libc->start);
    unspool_space *space;
    char byte;
    assert_int_equal(unspool_space_open_snapshot(sample.arch, NULL, &space), 0);
    assert_int_equal(unspool_space_add_mapping(space, &below), 0);
    assert_int_equal(unspool_space_add_mapping(space, &above), 0);
    /* The upper file is found first, since the lower one's module would span it. */
    assert_int_equal(unspool_space_read(space, above.end - 8192, &byte, 1), 0);
    assert_int_equal(unspool_space_read(space, below.start, &byte, 1), 0);
    expect_code_of(space, libc, above.start);
    unspool_space_close(space);
}

static uint64_t misses_of(unspool_space *space)
{
    unspool_cache_counters counters;
    unspool_cache_get_counters(space, &counters);
    return counters.misses;
}

static void adding_a_mapping_keeps_the_other_rules(void **state)
{
    (void)state;
    unspool_space *space = open_snapshot();
    assert_int_equal(walk_copy(space, sample.stack_size), 0);
    uint64_t misses = misses_of(space);
    const unspool_mapping code = {.size = sizeof code, .start = 0x1000, .end = 0x3000};
    for (int i = 0; i < 2; i++)
        assert_int_equal(unspool_space_add_mapping(space, &code), 0);
    assert_int_equal(walk_copy(space, sample.stack_size), 0);
    assert_true(misses > 0);
    assert_int_equal(misses_of(space), misses);
    unspool_space_close(space);
}

/* The same sample, as if its process had been loaded `distance` further on. */
static size_t walk_moved(unspool_file_set *files, uint64_t distance, uint64_t pcs[static 64])
{
    const unspool_space_options options = {.size = sizeof options, .files = files};
    unspool_space *space;
    assert_int_equal(unspool_space_open_snapshot(sample.arch, &options, &space), 0);
    for (size_t i = 0; i < sample.mapping_count; i++) {
        unspool_mapping mapping = sample.mappings[i];
        mapping.start += distance;
        mapping.end += distance;
        assert_int_equal(unspool_space_add_mapping(space, &mapping), 0);
    }
    static uintptr_t stack[sizeof sample.stack / sizeof(uintptr_t)];
    memcpy(stack, sample.stack, sample.stack_size);
    for (size_t i = 0; i < sample.stack_size / sizeof *stack; i++)
        stack[i] += mapping_at(stack[i]) ? distance : 0;
    unspool_cursor cursor = cursor_on_copy(space, sample.stack_size);
    unspool_cursor_set_stack(&cursor, sample.sp, stack, sample.stack_size);
    unspool_cursor_set_register(&cursor, UNSPOOL_REGISTER_PC,
                                unspool_cursor_pc(&cursor) + distance);
    size_t count = 0;
    int result;
    do
        pcs[count++] = unspool_cursor_pc(&cursor) - distance;
    while ((result = unspool_step(&cursor)) > 0 && count < 64);
    assert_int_equal(result, 0);
    assert_int_equal(misses_of(space) == 0, files != NULL);
    unspool_space_close(space);
    return count;
}

static void spaces_share_files_that_they_load_at_different_addresses(void **state)
{
    (void)state;
    uint64_t alone[64], shared[64];
    size_t count = walk_moved(NULL, 0, alone);
    unspool_file_set *files;
    assert_int_equal(unspool_file_set_open(&files), 0);
    for (uint64_t distance = 0; distance < 0x30000; distance += 0x10000) {
        assert_int_equal(walk_moved(files, distance, shared), count);
        assert_memory_equal(shared, alone, count * sizeof *alone);
    }
    unspool_file_set_close(files);
}

static void a_file_is_checked_by_build_id(void **state)
{
    (void)state;
    unspool_space *space = open_snapshot();
    unspool_mapping own = *mapping_at((uintptr_t)tracee_descend);
    unspool_module module;
    assert_int_equal(unspool_space_module(unspool_space_local(), own.start, &module), 0);
    own.build_id = module.build_id;
    own.build_id_size = module.build_id_size;
    assert_int_equal(unspool_space_add_mapping(space, &own), 0);
    assert_int_equal(walk_copy(space, sample.stack_size), 0);
    module.build_id[0] ^= 1;
    assert_int_equal(unspool_space_add_mapping(space, &own), 0);
    assert_int_equal(walk_copy(space, sample.stack_size), UNSPOOL_ERROR_NO_UNWIND_DATA);
    assert_int_equal(warnings, 1);
    unspool_space_close(space);
}

static void the_vdso_can_be_given_as_an_image(void **state)
{
    (void)state;
    unspool_space *space = open_snapshot();
    unspool_mapping vdso = *mapping_at(getauxval(AT_SYSINFO_EHDR));
    vdso.image = (const void *)(uintptr_t)vdso.start;
    vdso.image_size = (size_t)(vdso.end - vdso.start);
    assert_int_equal(unspool_space_add_mapping(space, &vdso), 0);
    int named = 0;
    for (uint64_t address = vdso.start; address < vdso.end; address += 4) {
        char name[64];
        Dl_info info;
        if (!dladdr((void *)(uintptr_t)address, &info) || (uintptr_t)info.dli_saddr != address ||
            !strstr(info.dli_sname, "clock_gettime"))
            continue;
        assert_int_equal(unspool_function_name(space, address, name, sizeof name, NULL), 0);
        named += strstr(name, "clock_gettime") != NULL;
    }
    assert_true(named > 0);
    unspool_space_close(space);
}

static void bad_mappings_are_refused(void **state)
{
    (void)state;
    unspool_space *space = open_snapshot();
    const size_t size = sizeof(unspool_mapping);
    const unspool_mapping bad[] = {
        {.size = 0, .start = 1, .end = 2},
        {.size = size, .start = 2, .end = 2},
        {.size = size, .end = UINT64_MAX, .image_size = 1},
        {.size = size, .end = UINT64_MAX, .build_id = (const uint8_t *)"", .build_id_size = 65},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(unspool_space_add_mapping(space, &bad[i]), UNSPOOL_ERROR_INVALID_ARGUMENT);
    assert_int_equal(walk_copy(space, sample.stack_size), 0);
    unspool_cursor cursor;
    assert_int_equal(unspool_cursor_init_user_registers(&cursor, space, sample.registers, 8),
                     UNSPOOL_ERROR_INVALID_ARGUMENT);
    unspool_space_close(space);
    assert_int_equal(unspool_space_open_snapshot((unspool_arch)EM_SPARCV9, NULL, &space),
                     UNSPOOL_ERROR_UNSUPPORTED_MACHINE);
}

static int read_child(void *data, void *argument, uint64_t address, void *buffer, size_t size)
{
    (void)data;
    assert_ptr_equal(argument, &sample.memory);
    return pread(sample.memory, buffer, size, (off_t)address) == (ssize_t)size
               ? 0
               : UNSPOOL_ERROR_UNREADABLE;
}

/* With `data`, that is the path of every file. */
static int find_mapping(void *data, void *argument, uint64_t address, unspool_mapping *mapping)
{
    (void)argument;
    if (!mapping_at(address))
        return UNSPOOL_ERROR_NOT_FOUND;
    *mapping = *mapping_at(address);
    mapping->path = data ? data : mapping->path;
    return 0;
}

/* From libgcc. The child has our addresses. */
const void *_Unwind_Find_FDE(void *pc, void *bases);

static int find_fde(void *data, void *argument, uint64_t address, unspool_table *table)
{
    (void)data;
    (void)argument;
    void *bases[3];
    table->fde = (uintptr_t)_Unwind_Find_FDE((void *)(uintptr_t)address, bases);
    return table->fde ? 0 : UNSPOOL_ERROR_NO_UNWIND_DATA;
}

static int refer_to_space(void *data, void *argument, uint64_t address, unspool_table *table)
{
    (void)argument;
    (void)address;
    table->space = data;
    return 0;
}

static void expect_walk_by(unspool_space_callbacks callbacks)
{
    callbacks.size = sizeof callbacks;
    callbacks.read = read_child;
    unspool_space *space;
    unspool_cursor cursor;
    assert_int_equal(unspool_space_open_callbacks(sample.arch, &callbacks, NULL, &space), 0);
    start_cursor(&cursor, space);
    expect_recorded_frames(&cursor);
    unspool_space_close(space);
}

static void callbacks_supply_mappings(void **state)
{
    (void)state;
    expect_walk_by((unspool_space_callbacks){.find_mapping = find_mapping});
}

static void memory_stands_in_for_missing_files(void **state)
{
    (void)state;
    expect_walk_by((unspool_space_callbacks){.find_mapping = find_mapping, .data = "/nonexistent"});
}

static void callbacks_supply_fdes(void **state)
{
    (void)state;
    expect_walk_by((unspool_space_callbacks){.find_table = find_fde});
}

static void callbacks_refer_to_another_space(void **state)
{
    (void)state;
    unspool_space *other = open_snapshot();
    expect_walk_by((unspool_space_callbacks){.find_table = refer_to_space, .data = other});
    unspool_space_close(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_gives_the_recorded_frames),
        cmocka_unit_test(running_off_the_copy_has_its_own_reason),
        cmocka_unit_test(no_rule_outlives_its_mapping),
        cmocka_unit_test(no_code_outlives_its_mapping),
        cmocka_unit_test(a_mapping_that_was_cut_short_gives_no_code_past_its_new_end),
        cmocka_unit_test(adding_a_mapping_keeps_the_other_rules),
        cmocka_unit_test(spaces_share_files_that_they_load_at_different_addresses),
        cmocka_unit_test(a_file_is_checked_by_build_id),
        cmocka_unit_test(the_vdso_can_be_given_as_an_image),
        cmocka_unit_test(bad_mappings_are_refused),
        cmocka_unit_test(callbacks_supply_mappings),
        cmocka_unit_test(memory_stands_in_for_missing_files),
        cmocka_unit_test(callbacks_supply_fdes),
        cmocka_unit_test(callbacks_refer_to_another_space),
    };
    return cmocka_run_group_tests(tests, take_sample, tracee_end);
}
