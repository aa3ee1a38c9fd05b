/* libunwind's remote interface, used on a traced child in the ways that strace, memleax and perf
 * use it. The child notes its own return addresses in shared memory. */
#include <libunwind-ptrace.h>

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/live.h"

int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t address,
                                       unw_dyn_info_t *table, unw_proc_info_t *info,
                                       int need_unwind_info, void *argument);
int UNW_OBJ(dwarf_find_debug_frame)(int found, unw_dyn_info_t *table, unw_word_t address,
                                    unw_word_t bias, const char *path, unw_word_t start,
                                    unw_word_t end);

enum {
    DEPTH = 3,
    RESUMED = 42
};

static uintptr_t *noted; /* Innermost first. */
static const char *const noted_names[DEPTH] = {"middle", "outer", "run_child"};

static KEEP int inner(void)
{
    noted[0] = RETURN_ADDRESS();
    raise(SIGSTOP);
    NO_TAIL_CALL();
    return 0;
}

static KEEP int middle(void)
{
    noted[1] = RETURN_ADDRESS();
    int result = inner();
    NO_TAIL_CALL();
    return result;
}

static KEEP int outer(void)
{
    noted[2] = RETURN_ADDRESS();
    int result = middle();
    NO_TAIL_CALL();
    return result;
}

/* Stops twice, and in between loads a library, whose `cos` it notes. */
static KEEP void run_child(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    if (outer() == RESUMED)
        _exit(RESUMED);
    noted[DEPTH] = (uintptr_t)dlsym(dlopen("libm.so.6", RTLD_NOW), "cos");
    _exit(outer());
}

static int await(pid_t child)
{
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    return status;
}

static pid_t start_child(void)
{
    if (!noted)
        noted = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0)
        run_child();
    CHECK(WIFSTOPPED(await(child)));
    return child;
}

static void end_child(pid_t child)
{
    kill(child, SIGKILL);
    await(child);
}

static unw_word_t get(unw_cursor_t *cursor, int number)
{
    unw_word_t value = 0;
    CHECK_EQUAL(unw_get_reg(cursor, number, &value), 0);
    return value;
}

static void start_at(unw_cursor_t *cursor, unw_addr_space_t space, void *argument, uintptr_t pc)
{
    CHECK_EQUAL(unw_init_remote(cursor, space, argument), 0);
    while (get(cursor, UNW_REG_IP) != pc)
        CHECK_EQUAL(unw_step(cursor), 1);
}

static int cover_row(void *covered, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    (void)state, (void)size;
    CHECK_EQUAL(start, *(unw_word_t *)covered);
    *(unw_word_t *)covered = end;
    return 0;
}

static void check_stack(unw_addr_space_t space, void *argument)
{
    unw_cursor_t cursor;
    start_at(&cursor, space, argument, noted[0]);
    unw_proc_info_t info;
    CHECK_EQUAL(unw_get_proc_info(&cursor, &info), 0);
    CHECK((uintptr_t)middle - info.start_ip <= 1); /* A pointer to Thumb code is odd. */
    CHECK_EQUAL(unw_reg_states_iterate(&cursor, cover_row, &info.start_ip), 0);
    CHECK_EQUAL(info.start_ip, info.end_ip);

    for (int i = 0; i < DEPTH; i++) {
        char name[32];
        unw_word_t offset;
        CHECK_EQUAL(get(&cursor, UNW_REG_IP), noted[i]);
        CHECK_EQUAL(unw_get_proc_name(&cursor, name, sizeof(name), &offset), 0);
        CHECK(strcmp(name, noted_names[i]) == 0);
        CHECK_EQUAL(unw_step(&cursor), 1);
    }
    int result;
    while ((result = unw_step(&cursor)) > 0)
        continue;
    CHECK_EQUAL(result, 0);
}

static void check_new_space(unw_accessors_t *accessors, pid_t child)
{
    unw_addr_space_t space = unw_create_addr_space(accessors, 0);
    void *thread = _UPT_create(child);
    check_stack(space, thread);
    _UPT_destroy(thread);
    unw_destroy_addr_space(space);
}

static void a_traced_child_is_followed_through_dlopen(void)
{
    pid_t child = start_child();
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    void *thread = _UPT_create(child);
    check_stack(space, thread);

    ptrace(PTRACE_CONT, child, NULL, NULL);
    CHECK(WIFSTOPPED(await(child)));
    char path[256];
    unw_word_t offset;
    CHECK_EQUAL(
        unw_get_elf_filename_by_ip(space, noted[DEPTH], path, sizeof(path), &offset, thread), 0);
    CHECK(strstr(path, "libm.so") != NULL);
    check_stack(space, thread);

    end_child(child);
    unw_cursor_t cursor;
    CHECK(unw_init_remote(&cursor, space, thread) < 0);
    _UPT_destroy(thread);
    unw_destroy_addr_space(space);
}

static void a_linkage_table_is_told_from_other_code(void)
{
    pid_t child = start_child();
    unw_cursor_t cursor;
    start_at(&cursor, unw_create_addr_space(&_UPT_accessors, 0), _UPT_create(child), noted[0]);
    CHECK_EQUAL(unw_is_plt_entry(&cursor), 0);

    /* The linker puts the table right after .init, which is one small function. */
    extern const char _init[];
    int inside = 0;
    for (unw_word_t offset = 1; offset < 128; offset++) {
        CHECK_EQUAL(unw_set_reg(&cursor, UNW_REG_IP, (unw_word_t)_init + offset), 0);
        CHECK(offset > 8 || !unw_is_plt_entry(&cursor));
        inside += unw_is_plt_entry(&cursor);
    }
    CHECK(inside > 32);
    end_child(child);
}

static void a_thread_that_is_not_traced_is_an_error(void)
{
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    const pid_t ids[] = {getpid(), -1, INT32_MAX};
    for (size_t i = 0; i < LENGTH(ids); i++) {
        void *thread = _UPT_create(ids[i]);
        unw_cursor_t cursor;
        CHECK(unw_init_remote(&cursor, space, thread) < 0);
        _UPT_destroy(thread);
    }
    CHECK(unw_create_addr_space(&_UPT_accessors, __BIG_ENDIAN) == NULL);
}

/* memleax keeps each answer for ever, and serves it from one static buffer. */
static struct {
    unw_word_t address;
    unw_proc_info_t info;
    char bytes[100];
} kept[64];
static size_t kept_count;
static int reads;

static int find_in_kept(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                        int need_unwind_info, void *thread)
{
    static char served[100];
    for (size_t i = 0; i < kept_count; i++) {
        if (kept[i].address != address)
            continue;
        *info = kept[i].info;
        info->unwind_info = memcpy(served, kept[i].bytes, sizeof(served));
        return 0;
    }

    int result = _UPT_find_proc_info(space, address, info, need_unwind_info, thread);
    if (result == 0) {
        CHECK(kept_count < LENGTH(kept) && info->unwind_info_size <= (int)sizeof(served));
        kept[kept_count].address = address;
        kept[kept_count].info = *info;
        memcpy(kept[kept_count++].bytes, info->unwind_info, (size_t)info->unwind_info_size);
    }
    return result;
}

/* memleax gets the bytes of mapped files wrong, so only the stack is to be trusted. */
static int read_with_wrong_files(unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                                 int write, void *thread)
{
    CHECK_EQUAL(address % sizeof(*value), 0);
    reads++;
    Dl_info file;
    if (!dladdr((void *)address, &file))
        return _UPT_access_mem(space, address, value, write, thread);
    *value = (unw_word_t)-1;
    return 0;
}

static void refuse_to_free(unw_addr_space_t space, unw_proc_info_t *info, void *thread)
{
    (void)space, (void)info, (void)thread;
    FAIL("a step called put_unwind_info");
}

static void kept_unwind_info_outlives_its_space_and_its_process(void)
{
    _UPT_accessors.find_proc_info = find_in_kept;
    _UPT_accessors.access_mem = read_with_wrong_files;
    _UPT_accessors.put_unwind_info = refuse_to_free;

    pid_t child = start_child();
    check_new_space(&_UPT_accessors, child);
    size_t learned = kept_count;
    CHECK(learned > DEPTH && reads > DEPTH);
    check_new_space(&_UPT_accessors, child);
    CHECK_EQUAL(kept_count, learned);
    end_child(child);

    child = start_child();
    check_new_space(&_UPT_accessors, child);
    end_child(child);
}

/* Accessors with an argument of their own, which fail with +1 as perf's do. */
struct sample {
    void *thread;
    enum {
        BY_PTRACE,
        BY_TABLE,
        BY_SHORT_TABLE,
        BY_RANGE,
        BY_FILE
    } lookup;
    int lookups;
    unw_word_t stop_at;
};

static int sample_read(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                       void *sample)
{
    CHECK_EQUAL(address % sizeof(*value), 0);
    return _UPT_access_mem(space, address, value, write, ((struct sample *)sample)->thread) != 0;
}

static int sample_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *sample)
{
    return _UPT_access_reg(space, number, value, write, ((struct sample *)sample)->thread);
}

static int sample_name(unw_addr_space_t space, unw_word_t address, char *name, size_t size,
                       unw_word_t *offset, void *sample)
{
    return _UPT_get_proc_name(space, address, name, size, offset,
                              ((struct sample *)sample)->thread);
}

static int sample_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *sample)
{
    return _UPT_resume(space, cursor, ((struct sample *)sample)->thread);
}

/* The child is a fork, so its modules are where ours are. */
static int sample_find(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                       int need_unwind_info, void *argument)
{
    struct sample *sample = argument;
    sample->lookups++;
    if (address == sample->stop_at)
        return -UNW_ESTOPUNWIND;
    if (sample->lookup == BY_PTRACE)
        return _UPT_find_proc_info(space, address, info, need_unwind_info, sample->thread);

    struct dl_find_object module;
    CHECK_EQUAL(_dl_find_object((void *)address, &module), 0);
    unw_word_t start = (unw_word_t)module.dlfo_map_start;
    unw_word_t end = (unw_word_t)module.dlfo_map_end;
    unw_word_t header = (unw_word_t)module.dlfo_eh_frame;
    if (sample->lookup == BY_RANGE)
        return unw_get_proc_info_in_range(start, end, header, 0, 0, 0, space, address, info,
                                          need_unwind_info, sample);

    unw_dyn_info_t table = {
        .start_ip = start,
        .end_ip = end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = header,
                  .table_data = header + 12,
                  .table_len = ((const uint32_t *)header)[2] * (8 / sizeof(unw_word_t))}};
    const struct link_map *map = module.dlfo_link_map;
    if (sample->lookup == BY_FILE && strchr(map->l_name, '/') != NULL)
        CHECK_EQUAL(UNW_OBJ(dwarf_find_debug_frame)(0, &table, address, map->l_addr, map->l_name,
                                                    start, end),
                    1);
    if (sample->lookup == BY_SHORT_TABLE) /* As before 1.6 and after 1.8. */
        memmove((char *)&table + offsetof(unw_dyn_info_t, load_offset), &table.u, sizeof(table.u));
    return UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, info, need_unwind_info,
                                              sample);
}

static unw_accessors_t sample_accessors = {.find_proc_info = sample_find,
                                           .put_unwind_info = refuse_to_free,
                                           .access_mem = sample_read,
                                           .access_reg = sample_register,
                                           .resume = sample_resume,
                                           .get_proc_name = sample_name};

static void each_way_to_find_tables_walks_the_stack(void)
{
    pid_t child = start_child();
    unw_addr_space_t space = unw_create_addr_space(&sample_accessors, 0);
    struct sample sample = {.thread = _UPT_create(child)};
    for (sample.lookup = BY_PTRACE; sample.lookup <= BY_FILE; sample.lookup++)
        check_stack(space, &sample);

    sample.lookup = BY_TABLE;
    sample.stop_at = noted[1] - 1;
    unw_cursor_t cursor;
    start_at(&cursor, space, &sample, noted[1]);
    CHECK_EQUAL(unw_step(&cursor), -UNW_ESTOPUNWIND);
    CHECK_EQUAL(unw_step(&cursor), -UNW_ESTOPUNWIND);
    CHECK_EQUAL(get(&cursor, UNW_REG_IP), noted[1]);
    end_child(child);
}

static int wrapped_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                            int write, void *thread)
{
    return _UPT_access_reg(space, number, value, write, thread);
}

static int own_filename(unw_addr_space_t space, unw_word_t address, char *path, size_t size,
                        unw_word_t *offset, void *argument)
{
    (void)space, (void)argument;
    *offset = address;
    strncpy(path, "/own", size);
    return 0;
}

static void check_filename(unw_addr_space_t space, void *argument, const char *ending)
{
    unw_cursor_t cursor;
    char path[4096];
    start_at(&cursor, space, argument, noted[0]);
    CHECK_EQUAL(unw_get_elf_filename(&cursor, path, sizeof(path), NULL), ending ? 0 : -UNW_EINVAL);
    CHECK(!ending || strcmp(strrchr(path, '/') + 1, ending) == 0);
}

static void the_accessor_for_file_names_can_be_kept_or_replaced(void)
{
    pid_t child = start_child();
    char own_path[4096] = "";
    CHECK(readlink("/proc/self/exe", own_path, sizeof(own_path) - 1) > 0);
    const char *own_name = strrchr(own_path, '/') + 1;
    struct sample sample = {.thread = _UPT_create(child)};

    unw_accessors_t accessors = _UPT_accessors;
    accessors.access_reg = wrapped_register;
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    check_filename(space, sample.thread, own_name);
    unw_get_accessors(space)->get_elf_filename = own_filename;
    unw_get_accessors(space)->ptrauth_insn_mask = NULL;
    check_filename(space, sample.thread, "own");

    accessors.get_elf_filename = own_filename;
    check_filename(unw_create_addr_space(&accessors, 0), sample.thread, "own");
    accessors = sample_accessors;
    check_filename(unw_create_addr_space(&accessors, 0), &sample, NULL);
    accessors.get_elf_filename = own_filename;
    check_filename(unw_create_addr_space(&accessors, 0), &sample, "own");
    end_child(child);
}

/* Before 1.8 there were eight, and anything may follow them, or nothing. */
static void an_older_programs_accessors_are_not_overrun(void)
{
    pid_t child = start_child();
    struct sample sample = {.thread = _UPT_create(child)};
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = offsetof(unw_accessors_t, get_elf_filename);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    memset(pages, 0x5a, page);
    for (size_t room = 0; room <= size; room += size) {
        void *accessors = memcpy(pages + page - size - room, &sample_accessors, size);
        memset(pages + page - room, 0x5a, room);
        check_filename(unw_create_addr_space(accessors, 0), &sample, NULL);
    }
    end_child(child);
}

static void a_space_serves_many_handles_and_processes(void)
{
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    for (int round = 0; round < 20; round++) {
        pid_t child = start_child();
        for (int sample = 0; sample < 3; sample++) {
            void *thread = _UPT_create(child);
            check_stack(space, thread);
            _UPT_destroy(thread);
            if (sample == 1) {
                ptrace(PTRACE_CONT, child, NULL, NULL);
                CHECK(WIFSTOPPED(await(child)));
            }
        }
        end_child(child);
    }
    unw_destroy_addr_space(space);
}

static int lookups_in_walk(unw_addr_space_t space, struct sample *sample)
{
    sample->lookups = 0;
    unw_cursor_t cursor;
    start_at(&cursor, space, sample, noted[DEPTH - 1]);
    return sample->lookups;
}

static void the_policy_decides_how_often_tables_are_asked_for(void)
{
    pid_t child = start_child();
    unw_addr_space_t space = unw_create_addr_space(&sample_accessors, 0);
    struct sample sample = {.thread = _UPT_create(child), .lookup = BY_TABLE};
    lookups_in_walk(space, &sample);
    CHECK(lookups_in_walk(space, &sample) >= DEPTH);

    CHECK_EQUAL(unw_set_caching_policy(space, UNW_CACHE_GLOBAL), 0);
    CHECK_EQUAL(unw_set_cache_size(space, 1023, 0), 0);
    lookups_in_walk(space, &sample);
    CHECK(lookups_in_walk(space, &sample) <= 1); /* The system call's row may not fit a rule. */
    unw_flush_cache(space, 0, 0);
    CHECK(lookups_in_walk(space, &sample) >= DEPTH);
    end_child(child);
}

/* Makes `outer` return RESUMED, by resuming its caller with that in the result register. */
static void check_resume(unw_accessors_t *accessors, bool own_argument)
{
    pid_t child = start_child();
    struct sample sample = {.thread = _UPT_create(child), .lookup = BY_TABLE};
    unw_cursor_t cursor;
    start_at(&cursor, unw_create_addr_space(accessors, 0), own_argument ? &sample : sample.thread,
             noted[DEPTH - 1]);
    CHECK_EQUAL(unw_set_reg(&cursor, UNW_REG_EH, RESUMED), 0);
    CHECK_EQUAL(unw_resume(&cursor), 0);
    int status = await(child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == RESUMED);
}

static void a_traced_child_resumes_at_an_outer_frame(void)
{
    check_resume(&_UPT_accessors, false);
    check_resume(&sample_accessors, true);
}

static void set_reg_writes_to_the_thread_and_its_stack(void)
{
    pid_t child = start_child();
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    void *thread = _UPT_create(child);
    unw_cursor_t cursor;
    unw_word_t value;
    CHECK_EQUAL(unw_init_remote(&cursor, space, thread), 0);
    CHECK_EQUAL(unw_set_reg(&cursor, UNW_REG_EH, 0x1234), 0);
    CHECK_EQUAL(_UPT_access_reg(space, UNW_REG_EH, &value, false, thread), 0);
    CHECK_EQUAL(value, 0x1234);

    int rewritten = 0;
    start_at(&cursor, space, thread, noted[0]);
    for (int number = 0; number <= UNW_REG_LAST; number++) {
        unw_save_loc_t location;
        CHECK_EQUAL(unw_get_save_loc(&cursor, number, &location), 0);
        if (location.type != UNW_SLT_MEMORY || unw_is_fpreg(number))
            continue;
        CHECK_EQUAL(unw_set_reg(&cursor, number, 0x5678), 0);
        CHECK_EQUAL(get(&cursor, number), 0x5678);
        CHECK_EQUAL(ptrace(PTRACE_PEEKDATA, child, (void *)location.u.addr, NULL), 0x5678);
        rewritten++;
    }
    CHECK(rewritten >= 2);
    end_child(child);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_traced_child_is_followed_through_dlopen),
        LIVE_CASE(a_linkage_table_is_told_from_other_code),
        LIVE_CASE(a_thread_that_is_not_traced_is_an_error),
        LIVE_CASE(kept_unwind_info_outlives_its_space_and_its_process),
        LIVE_CASE(each_way_to_find_tables_walks_the_stack),
        LIVE_CASE(the_accessor_for_file_names_can_be_kept_or_replaced),
        LIVE_CASE(an_older_programs_accessors_are_not_overrun),
        LIVE_CASE(a_space_serves_many_handles_and_processes),
        LIVE_CASE(the_policy_decides_how_often_tables_are_asked_for),
        LIVE_CASE(a_traced_child_resumes_at_an_outer_frame),
        LIVE_CASE(set_reg_writes_to_the_thread_and_its_stack),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
