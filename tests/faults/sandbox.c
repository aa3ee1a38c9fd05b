/* Walks in a sandbox, at the process's limits, and while files and modules are taken away. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/survey.h"
#include "local/stack/own.h"
#include "support/plugin.h"
#include "unspool/symbol.h"

#ifdef SYS_mmap2
#define MAP_CALL SYS_mmap2
#define STAT_CALL SYS_statx
#else
#define MAP_CALL SYS_mmap
#define STAT_CALL SYS_newfstatat
#endif

/* The table in doc/signal-safety.md. */
static const long documented[] = {
    SYS_process_vm_readv, SYS_gettid,    SYS_pipe2,   SYS_write,  SYS_read,   SYS_close,
    SYS_rt_sigprocmask,   SYS_prlimit64, MAP_CALL,    SYS_munmap, SYS_openat, SYS_preadv,
    SYS_readlinkat,       STAT_CALL,     SYS_madvise, SYS_getpid};

/* What the test itself needs. */
static const long own_calls[] = {SYS_kill, SYS_rt_sigreturn, SYS_exit_group};

/* Refuses the documented calls whose bits are set, and kills for any that is not documented. */
static void enter_sandbox(uint32_t refused)
{
    struct sock_filter code[2 * (LENGTH(documented) + LENGTH(own_calls)) + 2];
    unsigned short count = 0;
    code[count++] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < LENGTH(documented) + LENGTH(own_calls); i++) {
        long call = i < LENGTH(documented) ? documented[i] : own_calls[i - LENGTH(documented)];
        bool fails = i < LENGTH(documented) && (refused >> i & 1);
        code[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)call, 0, 1);
        code[count++] = (struct sock_filter)BPF_STMT(BPF_RET, fails ? SECCOMP_RET_ERRNO | EPERM
                                                                    : SECCOMP_RET_ALLOW);
    }
    code[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, code}) == 0);
}

static uint32_t bit_of(long call)
{
    uint32_t index = 0;
    while (documented[index] != call)
        index++;
    return UINT32_C(1) << index;
}

enum {
    FOUND_FRAMES = 2,
    FOUND_NAMES = 4
};

/* Returns what the first two walks of a new process both find. */
static int survey_in_sandbox(int plugin, uint32_t refused)
{
    pid_t child = fork();
    if (child == 0) {
        survey_prepare(plugin);
        enter_sandbox(refused);
        struct survey first = survey_run();
        struct survey second = survey_run();
        _exit((first.has_frames && second.has_frames ? FOUND_FRAMES : 0) |
              (first.has_names && second.has_names ? FOUND_NAMES : 0));
    }
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    if (!WIFEXITED(status) || WEXITSTATUS(status) == 1)
        FAIL("plug-in %d, refusing calls %#x: status %#x", plugin, refused, status);
    return WEXITSTATUS(status);
}

static void the_documented_calls_are_all_that_a_walk_makes(void)
{
    for (int plugin = 1; plugin <= PLUGIN_COUNT; plugin++)
        CHECK_EQUAL(survey_in_sandbox(plugin, 0), FOUND_FRAMES | FOUND_NAMES);
}

static void no_one_call_is_needed_for_the_frames(void)
{
    for (size_t i = 0; i < LENGTH(documented); i++)
        for (int plugin = 1; plugin <= PLUGIN_COUNT; plugin += 2)
            if (!(survey_in_sandbox(plugin, UINT32_C(1) << i) & FOUND_FRAMES))
                FAIL("plug-in %d needs call %ld", plugin, documented[i]);
}

static void probes_alone_are_enough_for_the_frames(void)
{
    CHECK(survey_in_sandbox(1, ~bit_of(SYS_rt_sigprocmask)) & FOUND_FRAMES);
    CHECK(survey_in_sandbox(3, ~bit_of(SYS_rt_sigprocmask)) & FOUND_FRAMES);
}

static void no_sandbox_makes_a_walk_lie(void)
{
    uint64_t state = 1;
    survey_in_sandbox(1, UINT32_MAX);
    for (int round = 0; round < 100; round++)
        survey_in_sandbox(1 + round % PLUGIN_COUNT, (uint32_t)live_random(&state));
}

static void check_limit(int resource, int plugin)
{
    survey_prepare(plugin);
    struct rlimit before;
    CHECK(getrlimit(resource, &before) == 0);
    CHECK(setrlimit(resource, &(struct rlimit){0, before.rlim_max}) == 0);
    struct survey starved = survey_run();
    CHECK(setrlimit(resource, &before) == 0);
    CHECK(starved.has_frames && !starved.has_names);
    CHECK(survey_run().has_names);
}

static void names_come_back_when_memory_does(void)
{
    check_limit(RLIMIT_AS, 1);
}

static void names_come_back_when_descriptors_do(void)
{
    check_limit(RLIMIT_NOFILE, 3);
}

/* Copies this program, whose symbols and lines are then read while it shrinks. */
static int copy_own_file(off_t *size)
{
    int original = open("/proc/self/exe", O_RDONLY);
    int copy = memfd_create("copy", 0);
    *size = sendfile(copy, original, NULL, INT32_MAX);
    CHECK(*size > 0);
    close(original);
    return copy;
}

static bool has_own_name(unspool_space *space, unspool_symbolizer *symbolizer, uint64_t address,
                         const char *expected)
{
    char name[32];
    const unspool_location *chain;
    int length = unspool_symbolize(symbolizer, address, &chain);
    CHECK(length <= 0 || !chain[length - 1].function ||
          strcmp(chain[length - 1].function, expected) == 0);
    int result = unspool_function_name(space, address, name, sizeof name, NULL);
    CHECK(result < 0 || strcmp(name, expected) == 0);
    return result == 0;
}

static void a_file_that_shrinks_gives_errors_and_no_fault(void)
{
    enum {
        CUTS = 12
    };
    unspool_module own;
    CHECK_EQUAL(unspool_space_module(unspool_space_local(), (uintptr_t)survey_run, &own), 0);
    int lost = 0;
    for (int round = 0; round < 2 * CUTS; round++) {
        off_t size;
        int copy = copy_own_file(&size);
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
        unspool_space *space;
        unspool_symbolizer *symbolizer;
        CHECK_EQUAL(unspool_space_open_file(path, &space), 0);
        CHECK_EQUAL(unspool_symbolizer_open(space, NULL, &symbolizer), 0);

        if (round % 2)
            CHECK(has_own_name(space, symbolizer, (uintptr_t)live_main - own.bias, "live_main"));
        CHECK(ftruncate(copy, size / CUTS * (round / 2)) == 0);
        lost += !has_own_name(space, symbolizer, (uintptr_t)survey_run - own.bias, "survey_run");
        unspool_procedure procedure;
        if (unspool_space_procedure(space, (uintptr_t)survey_run - own.bias, &procedure) == 0)
            CHECK_EQUAL(procedure.start, (uintptr_t)survey_run - own.bias);

        unspool_symbolizer_close(symbolizer);
        unspool_space_close(space);
        close(copy);
    }
    CHECK(lost > 0);
}

static _Atomic uintptr_t in_plugin;
static atomic_int loads, named;

static void note_plugin(uintptr_t beyond_plugin)
{
    (void)beyond_plugin;
    atomic_store(&in_plugin, RETURN_ADDRESS());
}

enum {
    LOADS = 1500
};

/* Either thread may be stalled for all of the other's rounds. */
static bool has_raced_enough(void)
{
    return atomic_load(&loads) >= LOADS && atomic_load(&named) > 0;
}

static void *load_and_unload(void *unused)
{
    while (!has_raced_enough()) {
        struct plugin plugin;
        plugin_open(&plugin, 1 + atomic_load(&loads) % PLUGIN_COUNT);
        plugin.enter(note_plugin);
        sched_yield();
        CHECK(dlclose(plugin.handle) == 0);
        atomic_fetch_add(&loads, 1);
    }
    return unused;
}

/* A profiler looks at its samples later, when no frame holds their modules any more. */
static void a_module_may_go_while_its_sample_is_read(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, load_and_unload, NULL) == 0);
    unspool_space *space = unspool_space_local();
    while (!has_raced_enough()) {
        uint64_t pc = atomic_load(&in_plugin);
        char name[32];
        if (unspool_function_name(space, pc - 1, name, sizeof name, NULL) == 0) {
            CHECK(strncmp(name, "enter_", strlen("enter_")) == 0);
            atomic_fetch_add(&named, 1);
        }
        unspool_procedure procedure;
        if (unspool_space_procedure(space, pc - 1, &procedure) == 0)
            CHECK(procedure.start < pc && pc <= procedure.end);

        uintptr_t stack[64] = {0};
        const unspool_register registers[] = {{UNSPOOL_REGISTER_PC, pc},
                                              {UNSPOOL_REGISTER_SP, (uintptr_t)stack}};
        unspool_cursor cursor;
        unspool_cursor_init_registers(&cursor, space, registers, 2, UNSPOOL_START_SUSPENDED);
        unspool_cursor_set_stack(&cursor, (uintptr_t)stack, stack, sizeof stack);
        unspool_step(&cursor);
        sched_yield();
    }
    pthread_join(thread, NULL);
}

enum {
    THREAD_STACK_SIZE = 256 << 10
};

static void *check_own_bounds(void *unused)
{
    void *pcs[8];
    CHECK(unspool_backtrace(pcs, LENGTH(pcs), 0, NULL) > 1);
    CHECK(local_thread.room > THREAD_STACK_SIZE / 2 && local_thread.room < 2 * THREAD_STACK_SIZE);
    return unused;
}

/* A thread's descriptor has its ID next to a pointer. For one ID in eight, the two look much like
 * the address and the size of a huge stack. */
static void a_threads_bounds_do_not_depend_on_its_id(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    for (int i = 0; i < 64; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, &attributes, check_own_bounds, NULL) == 0);
        pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(the_documented_calls_are_all_that_a_walk_makes),
        LIVE_CASE(no_one_call_is_needed_for_the_frames),
        LIVE_CASE(probes_alone_are_enough_for_the_frames),
        LIVE_CASE(no_sandbox_makes_a_walk_lie),
        LIVE_CASE(names_come_back_when_memory_does),
        LIVE_CASE(names_come_back_when_descriptors_do),
        LIVE_CASE(a_threads_bounds_do_not_depend_on_its_id),
        LIVE_CASE(a_file_that_shrinks_gives_errors_and_no_fault),
        LIVE_CASE(a_module_may_go_while_its_sample_is_read),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
