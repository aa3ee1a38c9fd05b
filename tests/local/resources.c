/* What a local walk may not use: the heap, locks, system calls, descriptors, much stack or much
 * memory. It needs glibc and a real kernel. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "support/plugin.h"
#include "unspool/symbol.h"

enum {
    STACK_BUDGET = 4096,
    RESIDENT_BUDGET_KIB = 1024
};

static _Thread_local volatile int unsafe_calls;

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size),
    *__libc_realloc(void *block, size_t size);

void *malloc(size_t size)
{
    unsafe_calls++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    unsafe_calls++;
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    unsafe_calls++;
    return __libc_realloc(block, size);
}

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    unsafe_calls++;
    return ((__typeof__(&dl_iterate_phdr))dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, data);
}

/* What the handler does. Its state is static, so that the stack holds only the library's frames. */
static enum task {
    IDLE,
    BACKTRACE,
    CURSOR,
    NAME,
    TASK_COUNT
} task;
static void *pcs[64];
static size_t count;
static char name[64];

static HANDLER void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    static unspool_cursor cursor;
    unsafe_calls = 0;
    errno = EDOM;
    if (task == BACKTRACE) {
        count = unspool_backtrace(pcs, LENGTH(pcs), 0, NULL);
    } else if (task == CURSOR) {
        unspool_cursor_init(&cursor);
        for (count = 0; count < LENGTH(pcs) && unspool_step(&cursor) > 0; count++)
            pcs[count] = (void *)(uintptr_t)unspool_cursor_pc(&cursor);
    } else if (task == NAME) {
        unspool_function_name(unspool_space_local(), (uintptr_t)on_signal, name, sizeof name, NULL);
    }
    CHECK(unsafe_calls == 0 && errno == EDOM);
}

static KEEP void run_in_handler(enum task what)
{
    task = what;
    live_handle(SIGUSR1, on_signal, SA_ONSTACK);
    raise(SIGUSR1);
    if (what == NAME)
        CHECK(strcmp(name, "on_signal") == 0);
    else if (what != IDLE)
        CHECK(live_find(pcs, count, RETURN_ADDRESS()) < count);
}

static void run_every_task(uintptr_t unused)
{
    (void)unused;
    for (int what = 0; what < TASK_COUNT; what++)
        run_in_handler(what);
}

static void *thread_runs(void *function)
{
    ((plugin_callback *)function)(0);
    return NULL;
}

static void run_in_thread(plugin_callback *function)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, thread_runs, (void *)function) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static int open_descriptors(void)
{
    int open = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        open += fcntl(descriptor, F_GETFD) >= 0;
    return open;
}

static void no_heap_lock_errno_or_descriptor(void)
{
    struct plugin plugin;
    plugin_open(&plugin, 1);
    CHECK(unsafe_calls > 0); /* The counting works. */

    int descriptors = open_descriptors();
    run_every_task(0);
    run_in_thread(run_every_task);
    plugin.enter(run_every_task);
    CHECK_EQUAL(open_descriptors(), descriptors);
}

static size_t stack_used_by(enum task what)
{
    enum {
        PAINT = 0xa5
    };
    static _Alignas(64) unsigned char stack[1 << 17];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    memset(stack, PAINT, sizeof stack);
    run_in_handler(what);
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    return sizeof stack - untouched;
}

static void check_stack_budget(enum task what)
{
    size_t idle = stack_used_by(IDLE), most = 0;
    for (int round = 0; round < 3; round++) {
        size_t used = stack_used_by(what) - idle;
        if (used == 0 || used >= STACK_BUDGET)
            FAIL("call %d took %zu bytes of stack", round, used);
        most = used > most ? used : most;
    }
    dprintf(STDOUT_FILENO, "at most %zu bytes of stack\n", most);
}

static void a_backtrace_takes_under_4_kib_of_stack(void)
{
    check_stack_budget(BACKTRACE);
}

static void a_step_takes_under_4_kib_of_stack(void)
{
    check_stack_budget(CURSOR);
}

static void a_name_takes_under_4_kib_of_stack(void)
{
    check_stack_budget(NAME);
}

static void check_stack_budget_here(uintptr_t unused)
{
    (void)unused;
    check_stack_budget(BACKTRACE);
}

static void do_nothing(uintptr_t unused)
{
    (void)unused;
}

static void a_plugin_takes_no_more_stack(void)
{
    struct plugin plugin;
    plugin_open(&plugin, 3);
    plugin.enter(check_stack_budget_here);
}

/* Once there has been a second thread, a plug-in's tables are copied. */
static void a_copied_plugin_takes_no_more_stack(void)
{
    run_in_thread(do_nothing);
    a_plugin_takes_no_more_stack();
}

static volatile int system_calls, last_system_call;

static void on_system_call(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    system_calls++;
    last_system_call = info->si_syscall;
}

/* From now on, this thread's system calls are counted instead of made, but for those that it
 * needs to report and to end. */
static void count_system_calls_but(uint32_t allowed)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    live_handle(SIGSYS, on_system_call, 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){LENGTH(filter), filter}) == 0);
}

static void count_system_calls(void)
{
    count_system_calls_but(SYS_write);
}

static KEEP void check_warm_walks_make_no_system_call(uintptr_t unused)
{
    (void)unused;
    for (volatile int round = 0; round < 8 * WALK_API_COUNT; round++) {
        if (round == 4 * WALK_API_COUNT)
            count_system_calls();
        count = live_walk(round % WALK_API_COUNT, pcs, LENGTH(pcs), NULL);
        if (system_calls > 0)
            FAIL("a warm walk made system call %d", last_system_call);
        CHECK(count > 2 && (uintptr_t)pcs[1] == RETURN_ADDRESS());
    }
    syscall(SYS_getppid);
    CHECK_EQUAL(system_calls, 1);
    live_pass();
}

static void no_system_call_on_the_main_stack(void)
{
    check_warm_walks_make_no_system_call(0);
}

static void no_system_call_on_a_threads_stack(void)
{
    run_in_thread(check_warm_walks_make_no_system_call);
}

static HANDLER void on_signal_count(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    check_warm_walks_make_no_system_call(0);
}

static void no_system_call_across_a_signal_frame(void)
{
    live_handle(SIGUSR1, on_signal_count, 0);
    raise(SIGUSR1);
    FAIL("no signal");
}

static void no_system_call_through_a_plugin(void)
{
    struct plugin plugin;
    plugin_open(&plugin, 1);
    plugin.enter(check_warm_walks_make_no_system_call);
}

static void no_system_call_through_a_plugin_whose_build_id_has_moved(void)
{
    struct plugin plugin;
    plugin_open_patched(&plugin, 1);
    plugin.enter(check_warm_walks_make_no_system_call);
}

static KEEP void check_first_walk_only_probes(uintptr_t beyond_plugin)
{
    count_system_calls_but(SYS_rt_sigprocmask);
    count = live_walk(WALK_BACKTRACE, pcs, LENGTH(pcs), NULL);
    CHECK(system_calls == 0 && live_find(pcs, count, beyond_plugin) < count);
    live_pass();
}

static void no_copy_of_a_plugin_that_no_other_thread_could_unload(void)
{
    struct plugin plugin;
    plugin_open(&plugin, 1);
    plugin.enter(check_first_walk_only_probes);
}

/* A throw ends so. */
static KEEP void return_by_resuming(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(
        unspool_cursor_set_register(&cursor, UNSPOOL_REGISTER_SP, unspool_cursor_sp(&cursor)), 0);
    FAIL("resuming gave %d", unspool_cursor_resume(&cursor, 0));
}

static void no_system_call_to_resume(void)
{
    void (*volatile resume)(void) = return_by_resuming;
    for (volatile int round = 0; round < 2; round++) {
        if (round == 1)
            count_system_calls();
        resume();
    }
    CHECK_EQUAL(system_calls, 0);
    live_pass();
}

enum {
    OTHER_STACK_SIZE = 1 << 17
};

static void use_alternate_stack(void)
{
    stack_t stack = {.ss_sp = malloc(OTHER_STACK_SIZE), .ss_size = OTHER_STACK_SIZE};
    CHECK(sigaltstack(&stack, NULL) == 0);
}

static void raise_signal(void)
{
    raise(SIGUSR1);
    FAIL("no signal");
}

static void no_system_call_on_an_alternate_stack(void)
{
    use_alternate_stack();
    live_handle(SIGUSR1, on_signal_count, SA_ONSTACK);
    raise_signal();
}

static HANDLER void on_signal_walk_context(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    for (volatile int round = 0; round < 8; round++) {
        unspool_cursor cursor;
        unspool_frame frames[LENGTH(pcs)];
        if (round == 4)
            count_system_calls();
        count = unspool_backtrace_context(context, pcs, LENGTH(pcs), 0, NULL);
        unspool_cursor_init_context(&cursor, context, 0);
        CHECK_EQUAL(unspool_cursor_backtrace(&cursor, frames, LENGTH(frames), NULL), count);
        CHECK(count > 4 && system_calls == 0);
    }
    live_pass();
}

static void (*below_pages)(void);

static KEEP void run_below_pages(void)
{
    char pages[3 * 4096];
    ESCAPE(pages);
    below_pages();
    NO_TAIL_CALL();
}

static void no_system_call_from_a_signal_context(void)
{
    use_alternate_stack();
    live_handle(SIGUSR1, on_signal_walk_context, SA_ONSTACK);
    below_pages = raise_signal;
    run_below_pages();
}

static ucontext_t scheduler, fiber;

static void run_on_fiber(void (*function)(void))
{
    below_pages = function;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(OTHER_STACK_SIZE), .ss_size = OTHER_STACK_SIZE};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, run_below_pages, 0);
    swapcontext(&scheduler, &fiber);
}

static void count_on_fiber(void)
{
    check_warm_walks_make_no_system_call(0);
}

static void no_system_call_on_a_fiber(void)
{
    run_on_fiber(count_on_fiber);
}

static void no_system_call_from_a_signal_context_on_a_fiber(void)
{
    live_handle(SIGUSR1, on_signal_walk_context, 0);
    run_on_fiber(raise_signal);
}

static KEEP void suspend(void)
{
    swapcontext(&fiber, &scheduler);
    NO_TAIL_CALL();
}

/* It has the two functions above, and the C library's that a fiber returns to. */
static void check_suspended_fiber(void)
{
    unspool_cursor cursor;
    unspool_frame frames[LENGTH(pcs)];
    int stop;
    unspool_cursor_init_context(&cursor, &fiber, UNSPOOL_START_SUSPENDED);
    CHECK_EQUAL(unspool_cursor_backtrace(&cursor, frames, LENGTH(frames), &stop), 3);
    CHECK_EQUAL(stop, 0);
}

/* A tracer sees each call begin and end. Under a container's filter, a copy takes a pipe. */
static void a_suspended_fiber_takes_one_copy(void)
{
    run_on_fiber(suspend);
    int calls_in_a_copy = prctl(PR_GET_SECCOMP) == 0 ? 1 : 7;
    int status = 0, stops = 0;
    pid_t child = fork();
    if (child == 0) {
        CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
        check_suspended_fiber();
        kill(getpid(), SIGSTOP);
        check_suspended_fiber();
        _exit(0);
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        stops += WSTOPSIG(status) == SIGTRAP;
        CHECK(ptrace(PTRACE_SYSCALL, child, NULL, NULL) == 0);
    }
    CHECK_EQUAL(status, 0);
    CHECK_EQUAL(stops / 2, calls_in_a_copy);
}

#ifdef __x86_64__
enum {
    GENERATED_FRAMES = 8
};

/* The code keeps a frame record, and calls itself several times before it calls back. */
static KEEP void run_in_generated_code(plugin_callback *callback)
{
    static const uint8_t code[] = {
        0x55, 0x48, 0x89, 0xe5, /* push %rbp; mov %rsp, %rbp */
        0xff, 0xca, 0x74, 0x04, /* dec %edx; jz 1f */
        0xff, 0xd6, 0x5d, 0xc3, /* call *%rsi; pop %rbp; ret */
        0xff, 0xd7, 0x5d, 0xc3, /* 1: call *%rdi; pop %rbp; ret */
    };
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page + 64, code, sizeof code);
    ((void (*)(plugin_callback *, void *, int))(page + 64))(callback, page + 64, GENERATED_FRAMES);
    NO_TAIL_CALL();
}

/* A guess has each further page of the stack tested, and those tests are all that is allowed. */
static KEEP void check_only_probes(uintptr_t unused)
{
    (void)unused;
    for (volatile int round = 0; round < 8; round++) {
        if (round == 4)
            count_system_calls_but(SYS_rt_sigprocmask);
        count = live_walk(round % WALK_API_COUNT, pcs, LENGTH(pcs), NULL);
        CHECK(system_calls == 0 && count > GENERATED_FRAMES + 2);
        for (size_t i = 2; i <= GENERATED_FRAMES; i++)
            CHECK_EQUAL((uintptr_t)pcs[i], RETURN_ADDRESS() - 4);
    }
    live_pass();
}

static void no_copy_for_generated_code_that_is_not_registered(void)
{
    run_in_generated_code(check_only_probes);
}
#endif

static void kill_for_process_vm_readv(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){LENGTH(filter), filter}) == 0);
}

static void run_every_walk(void)
{
    run_in_handler(BACKTRACE);
    run_in_handler(CURSOR);
}

static void run_every_walk_from(uintptr_t unused)
{
    (void)unused;
    run_every_walk();
    NO_TAIL_CALL();
}

/* The filter comes after the library has learned that there was none. */
static void ordinary_walks_survive_a_filter_that_kills_for_process_vm_readv(void)
{
    struct plugin plugin;
    CHECK_EQUAL(unspool_space_read(unspool_space_local(), (uintptr_t)&count, name, 1), 0);
    kill_for_process_vm_readv();
    plugin_open(&plugin, 1);
    plugin.enter(run_every_walk_from);
    run_in_thread(run_every_walk_from);
    plugin_open(&plugin, 2);
    plugin.enter(run_every_walk_from);
    run_on_fiber(run_every_walk);
    use_alternate_stack();
    run_every_walk();
}

static void any_walk_survives_such_a_filter_that_came_first(void)
{
    kill_for_process_vm_readv();
    run_on_fiber(suspend);
    check_suspended_fiber();
    run_in_handler(NAME);
}

/* Reads a figure in KiB from a file such as /proc/self/status. */
static long proc_figure(const char *path, const char *label)
{
    char text[4096] = "";
    int descriptor = open(path, O_RDONLY);
    CHECK(descriptor >= 0 && read(descriptor, text, sizeof text - 1) > 0);
    close(descriptor);
    const char *line = strstr(text, label);
    CHECK(line != NULL);
    return strtol(line + strlen(label), NULL, 10);
}

enum {
    THREADS = 300
};
static pthread_barrier_t barrier;

static KEEP void walk_at_depth(int depth)
{
    if (depth > 0)
        walk_at_depth(depth - 1);
    void *trace[64];
    for (int round = 0; round < 2 * WALK_API_COUNT; round++)
        CHECK(live_walk(round % WALK_API_COUNT, trace, LENGTH(trace), NULL) > 2);
}

static KEEP void touch_stack(void)
{
    char block[1 << 15];
    ESCAPE(memset(block, 1, sizeof block));
}

static void *walk_between_barriers(void *unused)
{
    touch_stack();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    walk_at_depth(20);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void hundreds_of_threads_add_under_1_mib(void)
{
    CHECK(pthread_barrier_init(&barrier, NULL, THREADS + 1) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, walk_between_barriers, NULL) == 0);
    }
    pthread_barrier_wait(&barrier);
    /* Pages of files are shared, and how many the kernel maps around a fault varies by run. */
    long before = proc_figure("/proc/self/smaps_rollup", "Anonymous:");
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    long added = proc_figure("/proc/self/smaps_rollup", "Anonymous:") - before;
    if (added >= RESIDENT_BUDGET_KIB)
        FAIL("walking added %ld KiB", added);
}

static void the_first_walk_needs_no_memory_or_descriptor(void)
{
    touch_stack();
    rlim_t size = (rlim_t)proc_figure("/proc/self/status", "VmSize:") * 1024;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){size, size}) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    run_in_handler(BACKTRACE);
    run_in_handler(CURSOR);

    int result = unspool_cache_resize(unspool_space_local(), UNSPOOL_CACHE_ENTRIES_MAX);
    CHECK_EQUAL(result, UNSPOOL_ERROR_NO_MEMORY);
    run_in_handler(BACKTRACE);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(no_heap_lock_errno_or_descriptor),
        LIVE_CASE(a_backtrace_takes_under_4_kib_of_stack),
        LIVE_CASE(a_step_takes_under_4_kib_of_stack),
        LIVE_CASE(a_name_takes_under_4_kib_of_stack),
        LIVE_CASE(a_plugin_takes_no_more_stack),
        LIVE_CASE(a_copied_plugin_takes_no_more_stack),
        LIVE_CASE(no_system_call_on_the_main_stack),
        LIVE_CASE(no_system_call_on_a_threads_stack),
        LIVE_CASE(no_system_call_across_a_signal_frame),
        LIVE_CASE(no_system_call_through_a_plugin),
        LIVE_CASE(no_system_call_through_a_plugin_whose_build_id_has_moved),
        LIVE_CASE(no_copy_of_a_plugin_that_no_other_thread_could_unload),
        LIVE_CASE(no_system_call_to_resume),
        LIVE_CASE(no_system_call_on_an_alternate_stack),
        LIVE_CASE(no_system_call_from_a_signal_context),
        LIVE_CASE(no_system_call_on_a_fiber),
        LIVE_CASE(no_system_call_from_a_signal_context_on_a_fiber),
        LIVE_CASE(a_suspended_fiber_takes_one_copy),
        LIVE_CASE(ordinary_walks_survive_a_filter_that_kills_for_process_vm_readv),
        LIVE_CASE(any_walk_survives_such_a_filter_that_came_first),
#ifdef __x86_64__
        LIVE_CASE(no_copy_for_generated_code_that_is_not_registered),
#endif
        LIVE_CASE(hundreds_of_threads_add_under_1_mib),
        LIVE_CASE(the_first_walk_needs_no_memory_or_descriptor),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
