/* Walks, names and address spaces, with each system call and allocation failed in turn. */
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/injector.h"
#include "faults/survey.h"
#include "support/live.h"
#include "unspool/remote.h"
#include "unspool/symbol.h"

/* After a failed read, a module is read in another way, which takes one more block of an arena. */
static void fail_survey(void (*prepare)(void), bool (*run)(void))
{
    fail_in_turn(&(struct job){prepare, run, .keeps_memory = true, .spare_pages = 16});
}

static void load_with_build_id(void)
{
    survey_prepare(1);
}

static void load_without_build_id(void)
{
    survey_prepare(3);
}

static bool walk_and_name(void)
{
    struct survey survey = survey_run();
    return survey.has_frames && survey.has_names;
}

static void a_walk_through_a_plugin(void)
{
    fail_survey(load_with_build_id, walk_and_name);
}

static void a_walk_through_a_plugin_with_no_build_id(void)
{
    fail_survey(load_without_build_id, walk_and_name);
}

static void a_walk_has_every_frame_and_name_without_proc(void)
{
    long failed = fail_calls_on_proc(&(struct job){.prepare = load_with_build_id, walk_and_name});
    failed += fail_calls_on_proc(&(struct job){.prepare = load_without_build_id, walk_and_name});
    CHECK(failed > 0);
}

static KEEP uintptr_t caller_address(void)
{
    return RETURN_ADDRESS() - 1;
}

static uintptr_t known_address;
static uint32_t known_line;
static unspool_module own_module;

static KEEP void note_a_place(void)
{
    known_line = __LINE__, known_address = caller_address();
    CHECK_EQUAL(unspool_space_module(unspool_space_local(), known_address, &own_module), 0);
}

static bool has_known_name(unspool_space *space, uint64_t address)
{
    char name[32];
    int result = unspool_function_name(space, address, name, sizeof name, NULL);
    CHECK(result < 0 || strcmp(name, "note_a_place") == 0);
    return result == 0;
}

static bool read_lines(void)
{
    unspool_symbolizer *symbolizer;
    if (unspool_symbolizer_open(NULL, NULL, &symbolizer) < 0)
        return false;
    const unspool_location *chain;
    bool is_whole = unspool_symbolize_in_module(symbolizer, &own_module, known_address, &chain) > 0;
    if (is_whole) {
        CHECK(!chain->function || strcmp(chain->function, "note_a_place") == 0);
        CHECK(chain->line == 0 || chain->line == known_line);
        is_whole = chain->function && chain->line;
    }
    unspool_symbolizer_close(symbolizer);
    return is_whole;
}

static bool read_space(unspool_space *space, uint64_t bias)
{
    uint64_t shift = bias - own_module.bias;
    unspool_procedure procedure;
    bool is_whole = unspool_space_procedure(space, known_address + shift, &procedure) == 0;
    CHECK(!is_whole || procedure.start == (uintptr_t)note_a_place + shift);
    is_whole &= has_known_name(space, known_address + shift);
    unspool_space_close(space);
    return is_whole;
}

static bool read_file(void)
{
    unspool_space *space;
    return unspool_space_open_file(own_module.path, &space) == 0 && read_space(space, 0);
}

static pid_t own_id;

static void note_own_id(void)
{
    note_a_place();
    own_id = getpid();
}

static bool read_process(void)
{
    unspool_space *space;
    return unspool_space_open_process(own_id, NULL, &space) == 0 &&
           read_space(space, own_module.bias);
}

static bool resize_cache(void)
{
    bool is_whole = unspool_cache_resize(unspool_space_local(), UNSPOOL_CACHE_ENTRIES_MAX) > 0;
    is_whole &= survey_run().has_frames;
    is_whole &= unspool_cache_resize(unspool_space_local(), 16) > 0;
    return is_whole & survey_run().has_frames;
}

static void a_symbolizer(void)
{
    fail_in_turn(&(struct job){.prepare = note_a_place, .run = read_lines});
}

static void a_file_as_a_space(void)
{
    fail_in_turn(&(struct job){.prepare = note_a_place, .run = read_file});
}

static void a_live_process(void)
{
    fail_in_turn(&(struct job){.prepare = note_own_id, .run = read_process});
}

static void a_resize_of_the_cache(void)
{
    fail_survey(load_with_build_id, resize_cache);
}

/* A child with our addresses, which waits under a frame that returns to `resting_return`. */
static pid_t target;
static uintptr_t resting_return;

static KEEP void rest(void)
{
    resting_return = RETURN_ADDRESS();
    int ready[2];
    CHECK(pipe(ready) == 0 && (target = fork()) >= 0);
    if (target == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, getppid());
    }
    /* One function makes both calls, so that no walk finds the child binding a symbol. */
    syscall(SYS_close, ready[1]);
    while (target == 0)
        syscall(SYS_pause);
    CHECK(read(ready[0], &(char){0}, 1) == 0);
    close(ready[0]);
}

/* A walk may stop early, but not with a claim to be whole, and CFI must not mislead it. */
static bool walk_target(unspool_cursor *cursor)
{
    unspool_frame frames[32];
    int stop;
    size_t count = unspool_cursor_backtrace(cursor, frames, LENGTH(frames), &stop);
    size_t at = 0;
    while (at < count && frames[at].pc != resting_return)
        at++;
    CHECK(at < count ? at <= 2 : count <= 2 && stop < 0);
    return stop == 0;
}

static bool walk_threads(unspool_space *space)
{
    /* In a child's first run, ptrace may fail until the time is up. */
    static int runs;
    const unspool_threads_options options = {sizeof options, .timeout_ms = runs++ ? 60000 : 20};
    unspool_threads *threads = NULL;
    unspool_cursor cursor;
    bool is_whole = unspool_threads_open(space, &options, &threads) == 0;
    CHECK(!is_whole || unspool_threads_count(threads) == 1);
    is_whole =
        is_whole && unspool_cursor_init_thread(&cursor, threads, 0) == 0 && walk_target(&cursor);
    unspool_threads_close(threads);
    unspool_space_close(space);
    return is_whole;
}

static bool walk_process(void)
{
    unspool_space *space;
    return unspool_space_open_process(target, NULL, &space) == 0 && walk_threads(space);
}

static void *do_nothing(void *result)
{
    return result;
}

/* glibc keeps a thread's stack for the next thread, which would count as a leak. */
static void start_a_first_thread(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    CHECK(pthread_create(&thread, &attributes, do_nothing, NULL) == 0);
    pthread_join(thread, NULL);
}

static void the_threads_of_a_live_process(void)
{
    rest();
    fail_in_turn(&(struct job){.prepare = start_a_first_thread, .run = walk_process});
}

static char core_path[32];

static bool walk_core(void)
{
    unspool_space *space;
    return unspool_space_open_core(core_path, NULL, &space) == 0 && walk_threads(space);
}

static void a_core_file(void)
{
    rest();
    FILE *core = tmpfile();
    CHECK(core);
    snprintf(core_path, sizeof core_path, "/proc/self/fd/%d", fileno(core));
    char command[256];
    snprintf(command, sizeof command,
             "gdb -nx -batch-silent -readnever -iex 'set auto-load off' -iex 'set auto-solib-add "
             "off' -p %d -ex 'gcore %s'",
             target, core_path);
    CHECK(system(command) == 0); /* NOLINT(cert-env33-c) */
    fail_in_turn(&(struct job){.run = walk_core});
}

static struct user_regs_struct sampled_registers;
static uint64_t sampled_stack[1024];
static size_t sampled_size;

static void sample_target(void)
{
    rest();
    CHECK(ptrace(PTRACE_ATTACH, target, NULL, NULL) == 0 && waitpid(target, NULL, 0) == target);
    CHECK(ptrace(PTRACE_GETREGS, target, NULL, &sampled_registers) == 0);
    struct iovec ours = {sampled_stack, sizeof sampled_stack};
    struct iovec theirs = {(void *)sampled_registers.rsp, sizeof sampled_stack};
    sampled_size = (size_t)process_vm_readv(target, &ours, 1, &theirs, 1, 0);
}

static int add_code(struct dl_phdr_info *info, size_t size, void *space)
{
    (void)size;
    int error = 0;
    for (size_t i = 0; i < info->dlpi_phnum && !error; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        const uint64_t start = info->dlpi_addr + segment->p_vaddr;
        const unspool_mapping mapping = {
            .size = sizeof mapping,
            .start = start,
            .end = start + segment->p_memsz,
            .offset = segment->p_offset,
            .path = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe",
        };
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            error = unspool_space_add_mapping(space, &mapping);
    }
    return error;
}

static bool walk_snapshot(void)
{
    unspool_space *space;
    unspool_cursor cursor;
    if (unspool_space_open_snapshot(UNSPOOL_ARCH_X86_64, NULL, &space) != 0)
        return false;
    CHECK(unspool_cursor_init_user_registers(&cursor, space, &sampled_registers,
                                             sizeof sampled_registers) == 0);
    unspool_cursor_set_stack(&cursor, sampled_registers.rsp, sampled_stack, sampled_size);
    bool is_whole = dl_iterate_phdr(add_code, space) == 0 && walk_target(&cursor);
    /* This cuts a mapping in two. */
    is_whole &= unspool_space_remove_mappings(space, resting_return, resting_return + 1) == 0;
    unspool_space_close(space);
    return is_whole;
}

static void a_snapshot(void)
{
    sample_target();
    fail_in_turn(&(struct job){.run = walk_snapshot});
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_walk_through_a_plugin),
        LIVE_CASE(a_walk_through_a_plugin_with_no_build_id),
        LIVE_CASE(a_walk_has_every_frame_and_name_without_proc),
        LIVE_CASE(a_symbolizer),
        LIVE_CASE(a_file_as_a_space),
        LIVE_CASE(a_live_process),
        LIVE_CASE(a_resize_of_the_cache),
        LIVE_CASE(the_threads_of_a_live_process),
        LIVE_CASE(a_core_file),
        LIVE_CASE(a_snapshot),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
