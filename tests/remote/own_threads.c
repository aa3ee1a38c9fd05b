/* The threads of this process: taken whatever they do, and none the worse for it. */
#include "os/proc/procfs.h"
#include "os/system.h"
#include "unspool.h"

#include <endian.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define KEEP __attribute__((noinline))

enum {
    PATIENT_MS = 100000,
    WORKERS_MAX = 8
};

struct worker {
    void (*activity)(void);
    bool blocks_signals;
    pthread_t thread;
    atomic_int id;
    uintptr_t return_address; /* A walk of the thread must pass it. */
};

static struct worker workers[WORKERS_MAX];
static size_t worker_count;
static int stop_pipe[2];
static atomic_bool must_stop;
static atomic_int failed_calls;
static _Thread_local struct worker *self;

static void announce(void)
{
    self->id = system_thread_id();
}

static KEEP void spin(void)
{
    announce();
    while (!must_stop)
        continue;
}

static KEEP void wait_in_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, stop_pipe[0], &event);
    announce();
    failed_calls += epoll_wait(set, &event, 1, -1) != 1;
    close(set);
}

static KEEP void wait_in_poll(void)
{
    announce();
    failed_calls += poll(&(struct pollfd){.fd = stop_pipe[0], .events = POLLIN}, 1, -1) != 1;
}

static KEEP void work_and_nap(void)
{
    announce();
    while (!must_stop) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        failed_calls += nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL) != 0;
    }
}

static void spin_in_handler(int number)
{
    (void)number;
    spin();
}

static KEEP void spin_on_alternate_stack(void)
{
    static char stack[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
}

/* A parent takes neither a signal nor a stop until its child of vfork has gone. */
static KEEP void get_stuck(void)
{
    int id = system_thread_id();
    /* NOLINTBEGIN(clang-analyzer-*) */
    if (vfork() == 0) {
        self->id = id;
        _exit(poll(&(struct pollfd){.fd = stop_pipe[0], .events = POLLIN}, 1, PATIENT_MS));
    }
    /* NOLINTEND(clang-analyzer-*) */
    wait(NULL);
}

static KEEP void do_activity(void)
{
    self->return_address = (uintptr_t)__builtin_return_address(0);
    self->activity();
    __asm__ volatile("");
}

static void *run_worker(void *worker)
{
    self = worker;
    if (self->blocks_signals)
        system_block_signals();
    do_activity();
    return worker;
}

static void await_sleep(int id)
{
    for (struct task_status status = {.is_running = true}; status.is_running; sched_yield())
        assert_int_equal(procfs_read_status(id, &status), 0);
}

static struct worker *start_worker(void (*activity)(void), bool blocks_signals)
{
    struct worker *worker = &workers[worker_count++];
    *worker = (struct worker){.activity = activity, .blocks_signals = blocks_signals};
    assert_int_equal(pthread_create(&worker->thread, NULL, run_worker, worker), 0);
    while (!worker->id)
        sched_yield();
    if (activity == wait_in_epoll || activity == wait_in_poll || activity == get_stuck)
        await_sleep(worker->id);
    return worker;
}

static int prepare(void **state)
{
    (void)state;
    must_stop = false;
    worker_count = 0;
    failed_calls = 0;
    return pipe(stop_pipe);
}

static void stop_workers(void)
{
    must_stop = true;
    assert_int_equal(write(stop_pipe[1], "", 1), 1);
    for (size_t i = 0; i < worker_count; i++)
        pthread_join(workers[i].thread, NULL);
    close(stop_pipe[0]);
    close(stop_pipe[1]);
    assert_int_equal(failed_calls, 0);
}

static KEEP unspool_threads *take(unsigned flags)
{
    const unspool_threads_options options = {sizeof options, PATIENT_MS, .flags = flags};
    unspool_threads *threads;
    errno = EDOM;
    assert_int_equal(unspool_threads_open(unspool_space_local(), &options, &threads), 0);
    assert_int_equal(errno, EDOM);
    return threads;
}

static size_t index_of(const unspool_threads *threads, int id)
{
    size_t index = 0;
    while (unspool_threads_get(threads, index)->tid != id)
        assert_true(++index < unspool_threads_count(threads));
    return index;
}

static const unspool_thread *describe(const unspool_threads *threads, const struct worker *worker)
{
    return unspool_threads_get(threads, index_of(threads, worker->id));
}

static void expect_whole_walk(const unspool_threads *threads, int id, uintptr_t return_address)
{
    unspool_cursor cursor;
    assert_int_equal(unspool_cursor_init_thread(&cursor, threads, index_of(threads, id)), 0);
    unspool_frame frames[64];
    int stop;
    size_t count = unspool_cursor_backtrace(&cursor, frames, COUNT_OF(frames), &stop);
    assert_int_equal(stop, 0);
    while (count > 0 && frames[count - 1].pc != return_address)
        count--;
    assert_true(count > 0);
}

static KEEP void every_thread_is_taken_and_can_be_walked_after_it_has_gone(void **state)
{
    (void)state;
    start_worker(spin, true);
    start_worker(wait_in_epoll, true);
    start_worker(wait_in_poll, false);
    start_worker(spin_on_alternate_stack, false);
    unspool_threads *threads = take(0);
    stop_workers();
    assert_int_equal(unspool_threads_count(threads), worker_count + 1);
    assert_int_equal(index_of(threads, getpid()), 0);
    expect_whole_walk(threads, getpid(), (uintptr_t)__builtin_return_address(0));
    for (size_t i = 0; i < worker_count; i++) {
        assert_false(describe(threads, &workers[i])->partial);
        expect_whole_walk(threads, workers[i].id, workers[i].return_address);
    }
    unspool_threads_close(threads);
}

static int add_mood(void *data, const unspool_cursor *cursor, unspool_script_walk *walk)
{
    (void)data;
    (void)cursor;
    unspool_script_add(walk, must_stop ? "stale" : "timely", "toy", 1);
    return 0;
}

static void describe_mood(void *data, int tid, unspool_script_thread *thread)
{
    (void)data;
    (void)tid;
    snprintf(thread->status, sizeof thread->status, must_stop ? "stale" : "at work");
}

static int count_lines(void *counts, const char *line)
{
    ((int *)counts)[0] += strstr(line, "stale") != NULL;
    ((int *)counts)[1] += strstr(line, "timely (toy:1)") != NULL;
    ((int *)counts)[2] += strstr(line, "at work") != NULL;
    return 0;
}

static void script_frames_are_those_of_the_moment_when_the_threads_were_taken(void **state)
{
    (void)state;
    const unspool_script_range range = {.start = (uintptr_t)do_activity};
    const unspool_script_runtime runtime = {
        sizeof runtime, "toy", &range, 1, add_mood, .describe_thread = describe_mood};
    int handle = unspool_script_register(unspool_space_local(), &runtime);
    start_worker(spin, false);
    unspool_threads *taken[] = {take(0), take(UNSPOOL_THREADS_NO_HELPER)};
    stop_workers();
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        int counts[3] = {0};
        assert_int_equal(unspool_format_threads(taken[i], NULL, 0, 0, count_lines, counts), 0);
        assert_memory_equal(counts, ((int[]){0, 1, 2}), sizeof counts);
        unspool_threads_close(taken[i]);
    }
    assert_int_equal(unspool_script_unregister(unspool_space_local(), handle), 0);
}

static void a_stuck_thread_is_taken_as_it_lies(void **state)
{
    (void)state;
    struct worker *stuck = start_worker(get_stuck, false);
    for (unsigned flags = 0; flags <= UNSPOOL_THREADS_NO_HELPER; flags++) {
        unspool_threads *threads = take(flags);
        assert_true(describe(threads, stuck)->partial);
        assert_int_equal(describe(threads, stuck)->error, 0);
        unspool_threads_close(threads);
    }
    stop_workers();
}

static void one_thread_can_be_chosen(void **state)
{
    (void)state;
    start_worker(wait_in_poll, false);
    const int ids[] = {start_worker(wait_in_poll, false)->id, getpid(), getppid()};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        const unspool_threads_options options = {sizeof options, .only_thread = ids[i]};
        unspool_threads *threads;
        assert_int_equal(unspool_threads_open(unspool_space_local(), &options, &threads),
                         ids[i] == getppid() ? UNSPOOL_ERROR_NO_PROCESS : 0);
        assert_true(!threads ||
                    (unspool_threads_count(threads) == 1 && !index_of(threads, ids[i])));
        unspool_threads_close(threads);
    }
    stop_workers();
}

static void watch(void)
{
    announce();
    while (!must_stop) {
        const unspool_threads_options options = {sizeof options, .timeout_ms = PATIENT_MS};
        unspool_threads *threads;
        failed_calls += unspool_threads_open(unspool_space_local(), &options, &threads) != 0;
        unspool_threads_close(threads);
        poll(NULL, 0, 5);
    }
}

static void no_call_fails_however_often_the_threads_are_taken(void **state)
{
    (void)state;
    start_worker(work_and_nap, false);
    start_worker(wait_in_epoll, false);
    start_worker(watch, false);
    for (unsigned round = 0; round < 60; round++)
        unspool_threads_close(take(round % 2 ? UNSPOOL_THREADS_NO_HELPER : 0));
    stop_workers();
}

static FILE *dump;

static void dump_threads(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c) */
    failed_calls += unspool_print_all_threads(fileno(dump), 0) != 0;
}

static const char *print_from_handler(void)
{
    static char text[1 << 14];
    dump = tmpfile();
    signal(SIGQUIT, dump_threads);
    raise(SIGQUIT);
    rewind(dump);
    text[fread(text, 1, sizeof text - 1, dump)] = '\0';
    fclose(dump);
    return text;
}

static void one_call_prints_them_all_from_a_handler(void **state)
{
    (void)state;
    start_worker(spin, true);
    start_worker(wait_in_epoll, true);
    const char *text = print_from_handler();
    stop_workers();
    assert_non_null(strstr(text, "#00: dump_threads ("));
    assert_non_null(strstr(text, ": spin ("));
    assert_non_null(strstr(text, ": wait_in_epoll ("));
}

static void forbid_ptrace(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        /* The refusal is the same as Yama's, and must not cost the program its own tracer. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, args) + (BYTE_ORDER == BIG_ENDIAN ? 4 : 0)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_SET_PTRACER, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {COUNT_OF(rules), rules};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

/* It must come last, since a filter cannot be taken off. */
static void without_ptrace_the_rest_is_taken_and_the_gaps_are_told(void **state)
{
    (void)state;
    forbid_ptrace();
    struct worker *runner = start_worker(spin_on_alternate_stack, false);
    struct worker *sleeper = start_worker(wait_in_epoll, false);
    struct worker *deaf = start_worker(spin, true);
    unspool_threads *threads = take(0);
    const char *text = print_from_handler();
    stop_workers();
    assert_false(describe(threads, runner)->partial);
    expect_whole_walk(threads, runner->id, runner->return_address);
    assert_true(describe(threads, sleeper)->partial);
    assert_int_equal(describe(threads, sleeper)->error, 0);
    assert_int_equal(describe(threads, deaf)->error, UNSPOOL_ERROR_PERMISSION);
    unspool_threads_close(threads);
    assert_non_null(strstr(text, ": wait_in_epoll ("));
    assert_non_null(strstr(text, "[asleep: "));
    assert_non_null(strstr(text, "no stack: ptrace is not allowed"));
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        assert_ptr_equal(signal(number, SIG_DFL), SIG_DFL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_thread_is_taken_and_can_be_walked_after_it_has_gone, prepare),
        cmocka_unit_test_setup(script_frames_are_those_of_the_moment_when_the_threads_were_taken,
                               prepare),
        cmocka_unit_test_setup(a_stuck_thread_is_taken_as_it_lies, prepare),
        cmocka_unit_test_setup(one_thread_can_be_chosen, prepare),
        cmocka_unit_test_setup(no_call_fails_however_often_the_threads_are_taken, prepare),
        cmocka_unit_test_setup(one_call_prints_them_all_from_a_handler, prepare),
        cmocka_unit_test_setup(without_ptrace_the_rest_is_taken_and_the_gaps_are_told, prepare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
