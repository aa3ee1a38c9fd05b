/* Which system calls a local walk makes, as seccomp filters and a tracer see them. It needs glibc
 * and a real kernel. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "support/plugin.h"
#include "unspool/symbol.h"

static void *pcs[64];
static size_t count;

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
    live_run_in_thread(check_warm_walks_make_no_system_call);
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

static void kill_for(uint32_t call)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){LENGTH(filter), filter}) == 0);
}

static uintptr_t beyond_signal;

static HANDLER void on_signal_walk(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    for (int api = 0; api < WALK_API_COUNT; api++) {
        count = live_walk(api, pcs, LENGTH(pcs), NULL);
        CHECK(live_find(pcs, count, beyond_signal) < count);
    }
}

static KEEP void run_every_walk(void)
{
    beyond_signal = RETURN_ADDRESS();
    live_handle(SIGUSR1, on_signal_walk, SA_ONSTACK);
    raise(SIGUSR1);
    NO_TAIL_CALL();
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
    CHECK_EQUAL(unspool_space_read(unspool_space_local(), (uintptr_t)&count, &(char){0}, 1), 0);
    kill_for(SYS_process_vm_readv);
    plugin_open(&plugin, 1);
    plugin.enter(run_every_walk_from);
    live_run_in_thread(run_every_walk_from);
    plugin_open(&plugin, 2);
    plugin.enter(run_every_walk_from);
    run_on_fiber(run_every_walk);
    use_alternate_stack();
    run_every_walk();
}

static void any_walk_survives_such_a_filter_that_came_first(void)
{
    kill_for(SYS_process_vm_readv);
    run_on_fiber(suspend);
    check_suspended_fiber();
    char name[32] = "";
    unspool_function_name(unspool_space_local(), (uintptr_t)suspend, name, sizeof name, NULL);
    CHECK(strcmp(name, "suspend") == 0);
}

static pthread_barrier_t turn;

static void *walk_under_own_filter(void *unused)
{
    kill_for(SYS_process_vm_readv);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    check_suspended_fiber();
    return unused;
}

static void a_thread_survives_its_own_filter_after_another_has_found_none(void)
{
    pthread_t thread;
    run_on_fiber(suspend);
    CHECK(pthread_barrier_init(&turn, NULL, 2) == 0);
    CHECK(pthread_create(&thread, NULL, walk_under_own_filter, NULL) == 0);
    pthread_barrier_wait(&turn);
    check_suspended_fiber();
    pthread_barrier_wait(&turn);
    CHECK(pthread_join(thread, NULL) == 0);
}

#ifdef __x86_64__
static uintptr_t beyond_first_call;

static HANDLER void on_fault_walk(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    count = unspool_backtrace_context(context, pcs, LENGTH(pcs), 0, NULL);
    CHECK(count > 3 && pcs[0] == info->si_addr);
    CHECK_EQUAL((uintptr_t)pcs[2], beyond_first_call);
    live_pass();
}

/* A sample comes at such a page fault, as the loader first enters a library. */
static KEEP void fault_at(uintptr_t function)
{
    const uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    beyond_first_call = RETURN_ADDRESS();
    live_handle(SIGSEGV, on_fault_walk, 0);
    void *page = (void *)(function & -page_size); /* NOLINT(performance-no-int-to-ptr) */
    CHECK(mprotect(page, page_size, PROT_READ) == 0);
    kill_for(SYS_openat);
    ((void (*)(void))function)(); /* NOLINT(performance-no-int-to-ptr) */
    FAIL("the function ran");
}

static uintptr_t address_in_plugin(int tag)
{
    struct plugin plugin;
    struct link_map *map;
    plugin_open(&plugin, 1);
    CHECK(dlinfo(plugin.handle, RTLD_DI_LINKMAP, &map) == 0);
    const ElfW(Dyn) *entry = map->l_ld;
    for (; entry->d_tag != tag; entry++)
        CHECK(entry->d_tag != DT_NULL);
    return map->l_addr + entry->d_un.d_ptr;
}

static void no_file_for_a_sample_at_a_plugins_init(void)
{
    fault_at(address_in_plugin(DT_INIT));
}

static void no_file_for_a_sample_at_its_first_constructor(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    fault_at(*(const uintptr_t *)address_in_plugin(DT_INIT_ARRAY));
}
#endif

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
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
        LIVE_CASE(a_thread_survives_its_own_filter_after_another_has_found_none),
#ifdef __x86_64__
        LIVE_CASE(no_copy_for_generated_code_that_is_not_registered),
        LIVE_CASE(no_file_for_a_sample_at_a_plugins_init),
        LIVE_CASE(no_file_for_a_sample_at_its_first_constructor),
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
