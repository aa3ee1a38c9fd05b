/* The live backend, through its API: as the tracer, and taking the threads itself. */
#include "remote/tracee.h"
#include "unspool/cfi_builder.h"
#include "unspool/jit.h"
#include "walk/cursor.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const *plugins;
static volatile int word = 7;

static unspool_space *open_process(int id)
{
    unspool_space *space;
    assert_int_equal(unspool_space_open_process(id, NULL, &space), 0);
    return space;
}

static void expect_traced_walk(unspool_space *space, int id)
{
    unspool_cursor cursor;
    assert_int_equal(unspool_cursor_init_traced(&cursor, space, id), 0);
    expect_recorded_frames(&cursor);
}

/* Returns the first frame, outward, of the function with this name. */
static unspool_frame find_frame(unspool_space *space, int id, const char *wanted)
{
    unspool_cursor cursor;
    unspool_frame frame;
    char name[64] = "";
    assert_int_equal(unspool_cursor_init_traced(&cursor, space, id), 0);
    while (strcmp(name, wanted) != 0) {
        assert_int_equal(unspool_step(&cursor), 1);
        unspool_cursor_frame(&cursor, &frame);
        unspool_function_name(space, frame.lookup_address, name, sizeof name, NULL);
    }
    return frame;
}

static void stop_forever(void)
{
    for (;;) {
        tracee_descend(tracee_stop);
        word++;
    }
}

static void a_tracer_walks_again_with_no_misses(void **state)
{
    (void)state;
    int id = tracee_start(stop_forever);
    unspool_space *space = open_process(id);
    unspool_cache_counters before, after;
    expect_traced_walk(space, id);
    unspool_cache_get_counters(space, &before);
    tracee_continue(id);
    unspool_space_refresh(space);
    expect_traced_walk(space, id);
    unspool_cache_get_counters(space, &after);
    assert_true(before.misses > 0);
    assert_int_equal(after.misses, before.misses);
    unspool_space_close(space);
}

static void reads_outside_a_walk_are_fresh(void **state)
{
    (void)state;
    int id = tracee_start(stop_forever);
    unspool_space *space = open_process(id);
    for (int expected = 7, value; expected < 10; expected++) {
        assert_int_equal(unspool_space_read(space, (uintptr_t)&word, &value, sizeof value), 0);
        assert_int_equal(value, expected);
        assert_int_equal(unspool_space_read(space, 8, &value, 1), UNSPOOL_ERROR_UNREADABLE);
        tracee_continue(id);
    }
    unspool_space_close(space);
}

static void an_argument_does_not_make_reads_stale(void **state)
{
    (void)state;
    int id = tracee_start(stop_forever);
    unspool_space *space = open_process(id);
    for (uint64_t expected = 7; expected < 10; expected++) {
        const unspool_register start[] = {{UNSPOOL_REGISTER_PC, 1}, {UNSPOOL_REGISTER_SP, 1}};
        unspool_cursor cursor;
        assert_int_equal(unspool_cursor_init_registers(&cursor, space, start, 2, 0), 0);
        unspool_cursor_set_argument(&cursor, &id);
        struct memory *memory = &cursor_of(&cursor)->memory;
        void *outer = memory_enter(memory);
        uint64_t value;
        assert_int_equal(memory_load(memory, (uintptr_t)&word, sizeof word, &value), 0);
        memory_leave(memory, outer);
        assert_int_equal(value, expected);
        tracee_continue(id);
    }
    unspool_space_close(space);
}

static void call_plugins(void)
{
    tracee_stop();
    for (int i = 0; i < 4; i++) {
        void *library = dlopen(plugins[i % 2], RTLD_NOW);
        ((void (*)(void (*)(void)))dlsym(library, "plugin_call"))(tracee_stop);
        dlclose(library);
    }
}

static void descend_into_plugins(void)
{
    tracee_descend(call_plugins);
}

static void expect_each_plugin(const char *const paths[2])
{
    /* Without them the child would call a null pointer, and be walked from there. */
    assert_true(access(paths[0], R_OK) == 0 && access(paths[1], R_OK) == 0);
    plugins = paths;
    int id = tracee_start(descend_into_plugins);
    unspool_space *space = open_process(id);
    expect_traced_walk(space, id);
    uint64_t pcs[4];
    for (int i = 0; i < 4; i++) {
        tracee_continue(id);
        expect_traced_walk(space, id);
        pcs[i] = find_frame(space, id, i % 2 ? "plugin_other" : "plugin_inner").pc;
    }
    assert_int_equal(pcs[2], pcs[3]); /* So the old rule was there to be misused. */
    unspool_space_close(space);
}

static void a_library_in_anothers_place_is_noticed(void **state)
{
    (void)state;
    static const char *const paths[] = {"tests/remote/inner-sha1.so", "tests/remote/other-sha1.so"};
    expect_each_plugin(paths);
}

static void it_is_noticed_with_no_build_id(void **state)
{
    (void)state;
    static const char *const paths[] = {"tests/remote/inner-none.so", "tests/remote/other-none.so"};
    expect_each_plugin(paths);
}

static void it_is_noticed_with_the_same_build_id(void **state)
{
    (void)state;
    static const char *const paths[] = {"tests/remote/inner-0x1234abcd.so",
                                        "tests/remote/other-0x1234abcd.so"};
    expect_each_plugin(paths);
}

static __attribute__((noinline)) void stop_as_generated_code(void)
{
    tracee_descend(tracee_stop);
    __asm__ volatile("");
}

/* Stops before, while and after the function above is registered as an outermost frame. */
static void register_and_remove(void)
{
    static _Alignas(8) char table[UNSPOOL_CFI_BUILDER_SIZE(1)];
    const uint64_t start = (uintptr_t)stop_as_generated_code;
    unspool_procedure procedure;
    unspool_space_procedure(unspool_space_local(), start, &procedure);
    unspool_jit_code code = {.size = sizeof code,
                             .start = procedure.start,
                             .end = procedure.end,
                             .name = "registered",
                             .eh_frame = table};
    unspool_cfi_builder builder;
    unspool_cfi_builder_init(&builder, unspool_space_arch(unspool_space_local()), table,
                             sizeof table);
    unspool_cfi_builder_outermost(&builder, 0);
    code.eh_frame_size = (size_t)unspool_cfi_builder_finish(&builder, code.start, code.end);
    stop_as_generated_code();
    unspool_jit_add(&code);
    stop_as_generated_code();
    unspool_jit_remove(code.start);
    stop_as_generated_code();
}

static void changes_to_the_registry_are_noticed(void **state)
{
    (void)state;
    int id = tracee_start(register_and_remove);
    unspool_space *space = open_process(id);
    for (int stop = 0; stop < 3; stop++) {
        if (stop > 0)
            tracee_continue(id);
        unspool_cursor cursor;
        char name[64];
        assert_int_equal(unspool_cursor_init_traced(&cursor, space, id), 0);
        expect_recorded_frames(&cursor);
        assert_int_equal(
            unspool_function_name(space, unspool_cursor_pc(&cursor) - 1, name, sizeof name, NULL),
            0);
        assert_string_equal(name, stop == 1 ? "registered" : "_start");
    }
    unspool_space_close(space);
}

static void a_tracer_rewrites_a_saved_register(void **state)
{
    (void)state;
    int id = tracee_start(stop_forever);
    unspool_space *space = open_process(id);
    unspool_cursor cursor;
    uint64_t address, value;
    assert_int_equal(unspool_cursor_init_traced(&cursor, space, id), 0);
    while (unspool_cursor_locate_register(&cursor, UNSPOOL_REGISTER_FP, &address) != 1)
        assert_int_equal(unspool_step(&cursor), 1);
    assert_int_equal(unspool_cursor_set_register(&cursor, UNSPOOL_REGISTER_FP, 0x1234), 0);
    assert_int_equal(ptrace(PTRACE_PEEKDATA, id, (void *)(uintptr_t)address, NULL), 0x1234);
    assert_int_equal(unspool_cursor_get_register(&cursor, UNSPOOL_REGISTER_FP, &value), 0);
    assert_int_equal(value, 0x1234);
    unspool_space_close(space);
}

static void stop_and_exec(void)
{
    tracee_descend(tracee_stop);
    execl("/bin/sh", "sh", "-c", "kill -STOP $$", NULL);
}

static void exec_is_noticed(void **state)
{
    (void)state;
    int id = tracee_start(stop_and_exec);
    unspool_space *space = open_process(id);
    expect_traced_walk(space, id);
    tracee_continue(id);
    unspool_cursor cursor;
    int result;
    assert_int_equal(unspool_cursor_init_traced(&cursor, space, id), 0);
    while ((result = unspool_step(&cursor)) > 0)
        continue;
    assert_int_equal(result, 0);
    unspool_module module;
    char *shell = realpath("/bin/sh", NULL);
    assert_int_equal(unspool_space_module(space, unspool_cursor_pc(&cursor), &module), 0);
    assert_string_equal(module.path, shell);
    free(shell);
    unspool_space_close(space);
}

/* Makes a system call fail on this thread, as a sandbox would. */
static bool forbid(unsigned call, unsigned error)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static void walk_in_sandbox(void)
{
    int id = tracee_start(stop_forever);
    unspool_space *space = open_process(id);
    assert_true(forbid(SYS_process_vm_readv, EPERM));
    expect_traced_walk(space, id);
    assert_true(forbid(SYS_openat, EACCES));
    tracee_continue(id);
    expect_traced_walk(space, id);
    tracee_end(NULL);
}

static void memory_is_read_through_proc_and_then_ptrace(void **state)
{
    (void)state;
    int status;
    int tracer = fork();
    if (tracer == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        signal(SIGABRT, SIG_DFL);
        walk_in_sandbox();
        _exit(0);
    }
    assert_int_equal(waitpid(tracer, &status, 0), tracer);
    assert_int_equal(status, 0);
}

static void wait_then_exit(void)
{
    tracee_descend(tracee_stop);
    _exit(42);
}

static void captured_threads_outlive_a_child_whose_status_we_keep(void **state)
{
    (void)state;
    int id = tracee_start(wait_then_exit);
    unspool_space *space = open_process(id);
    unspool_threads *threads;
    unspool_cursor cursor;
    int status;
    assert_int_equal(unspool_threads_open(space, NULL, &threads), UNSPOOL_ERROR_BUSY);
    assert_int_equal(ptrace(PTRACE_DETACH, id, NULL, SIGSTOP), 0);
    assert_int_equal(waitpid(id, &status, WUNTRACED), id);
    assert_int_equal(unspool_cursor_init_traced(&cursor, space, id), UNSPOOL_ERROR_NO_PROCESS);

    assert_int_equal(unspool_threads_open(space, NULL, &threads), 0);
    kill(id, SIGCONT);
    assert_int_equal(waitpid(id, &status, 0), id);
    assert_int_equal(WEXITSTATUS(status), 42);
    assert_int_equal(unspool_threads_count(threads), 1);
    assert_int_equal(unspool_threads_get(threads, 0)->tid, id);
    assert_null(unspool_threads_get(threads, 1));
    assert_int_equal(unspool_cursor_init_thread(&cursor, threads, 0), 0);
    expect_recorded_frames(&cursor);
    unspool_threads_close(threads);
    assert_int_equal(unspool_threads_open(space, NULL, &threads), UNSPOOL_ERROR_NO_PROCESS);
    unspool_space_close(space);
}

static void a_lack_of_descriptors_is_an_error_that_passes(void **state)
{
    (void)state;
    int id = tracee_start(stop_forever);
    unspool_space *space = open_process(id);
    unspool_threads *threads;
    unspool_module module;
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    alarm(60);
    int taking = unspool_threads_open(space, NULL, &threads);
    int finding = unspool_space_module(space, (uintptr_t)stop_forever, &module);
    alarm(0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(taking, UNSPOOL_ERROR_IO);
    assert_int_equal(finding, UNSPOOL_ERROR_IO);
    assert_int_equal(unspool_space_module(space, (uintptr_t)stop_forever, &module), 0);
    unspool_space_close(space);
}

static void other_spaces_are_refused(void **state)
{
    (void)state;
    unspool_cursor cursor;
    unspool_threads *threads;
    unspool_space *space = open_process(getpid());
    const unspool_mapping mapping = {.size = sizeof mapping, .start = 1, .end = 2};
    assert_int_equal(unspool_space_add_mapping(space, &mapping), UNSPOOL_ERROR_INVALID_ARGUMENT);
    unspool_space_close(space);
    space = unspool_space_local();
    assert_int_equal(unspool_space_add_mapping(space, &mapping), UNSPOOL_ERROR_INVALID_ARGUMENT);
    assert_int_equal(unspool_threads_open(NULL, NULL, &threads), UNSPOOL_ERROR_INVALID_ARGUMENT);
    assert_int_equal(unspool_cursor_init_traced(&cursor, space, 1), UNSPOOL_ERROR_INVALID_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_tracer_walks_again_with_no_misses, tracee_end),
        cmocka_unit_test_teardown(reads_outside_a_walk_are_fresh, tracee_end),
        cmocka_unit_test_teardown(an_argument_does_not_make_reads_stale, tracee_end),
        cmocka_unit_test_teardown(a_library_in_anothers_place_is_noticed, tracee_end),
        cmocka_unit_test_teardown(it_is_noticed_with_no_build_id, tracee_end),
        cmocka_unit_test_teardown(it_is_noticed_with_the_same_build_id, tracee_end),
        cmocka_unit_test_teardown(changes_to_the_registry_are_noticed, tracee_end),
        cmocka_unit_test_teardown(a_tracer_rewrites_a_saved_register, tracee_end),
        cmocka_unit_test_teardown(exec_is_noticed, tracee_end),
        cmocka_unit_test(memory_is_read_through_proc_and_then_ptrace),
        cmocka_unit_test_teardown(captured_threads_outlive_a_child_whose_status_we_keep,
                                  tracee_end),
        cmocka_unit_test_teardown(a_lack_of_descriptors_is_an_error_that_passes, tracee_end),
        cmocka_unit_test(other_spaces_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
