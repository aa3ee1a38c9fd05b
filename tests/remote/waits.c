/* Taking the threads of another process leaves their waits alone, and copies only their stacks. */
#include "os/proc/waits.h"
#include "os/proc/procfs.h"
#include "os/system.h"
#include "remote/threads.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    LONG_SECONDS = 1000,
    CROWD = 50,
    CROWD_STACK_SIZE = 256 << 10
};

static int channel[2];

static int start_child(bool (*body)(void))
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, channel), 0);
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    int child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(!body());
    }
    return child;
}

static void await_sleep(int child)
{
    for (struct task_status status = {.is_running = true};
         status.is_running || status.is_uninterruptible; sched_yield())
        assert_int_equal(procfs_read_status(child, &status), 0);
}

static void look_at(int child, unsigned flags)
{
    const unspool_threads_options options = {sizeof options, .flags = flags};
    unspool_space *space;
    unspool_threads *threads;
    assert_int_equal(unspool_space_open_process(child, NULL, &space), 0);
    assert_int_equal(unspool_threads_open(space, &options, &threads), 0);
    unspool_threads_close(threads);
    unspool_space_close(space);
}

static void expect_success(int child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    close(channel[0]);
    close(channel[1]);
}

static bool wait_in_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, channel[0], &event);
    return epoll_wait(set, &event, 1, LONG_SECONDS * 1000) == 1;
}

static bool wait_for_signal(void)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    /* musl would hide EINTR. */
    return syscall(SYS_rt_sigtimedwait, &awaited, NULL, NULL, sizeof(uint64_t)) == SIGUSR1;
}

static bool wait_on_socket(void)
{
    const struct timeval limit = {.tv_sec = LONG_SECONDS};
    setsockopt(channel[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    char byte;
    return read(channel[0], &byte, 1) == 1;
}

static void waits_that_linux_does_not_restart_go_on(void **state)
{
    (void)state;
    bool (*const waits[])(void) = {wait_in_epoll, wait_for_signal, wait_on_socket};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        int child = start_child(waits[i]);
        for (int look = 0; look < 3; look++) {
            await_sleep(child);
            look_at(child, UNSPOOL_THREADS_MAY_INTERRUPT);
        }
        assert_int_equal(write(channel[1], "", 1), 1);
        kill(child, SIGUSR1);
        expect_success(child);
    }
}

/* Takes a sleeper, expects its whole stack, and returns whether that has woken it. If `caller` is
 * not 0, one frame must return there, and the frames must be doubtful from that one on. */
static bool is_woken_by_a_look(unspool_space *space, int id, uint64_t caller)
{
    struct task_wait wait;
    uint64_t mark;
    while (!(mark = wait_find_fragile(id, false, &wait)) || mark != wait_mark(id))
        sched_yield();
    const unspool_threads_options options = {sizeof options, .only_thread = id};
    unspool_threads *threads;
    unspool_cursor cursor;
    unspool_frame frame;
    assert_int_equal(unspool_threads_open(space, &options, &threads), 0);
    int stop = unspool_cursor_init_thread(&cursor, threads, 0) == 0 ? 1 : -1;
    bool has_passed_caller = false;
    for (; stop > 0; stop = unspool_step(&cursor)) {
        unspool_cursor_frame(&cursor, &frame);
        has_passed_caller |= frame.pc == caller;
        assert_int_equal(frame.doubtful, has_passed_caller);
    }
    assert_int_equal(stop, 0);
    assert_int_equal(has_passed_caller, caller != 0);
    const bool is_woken = wait_mark(id) != mark;
    assert_int_equal(unspool_threads_get(threads, 0)->partial, !is_woken);
    unspool_threads_close(threads);
    return is_woken;
}

static bool is_child_woken_by_a_look(int child, uint64_t caller)
{
    unspool_space *space;
    assert_int_equal(unspool_space_open_process(child, NULL, &space), 0);
    const bool is_woken = is_woken_by_a_look(space, child, caller);
    unspool_space_close(space);
    return is_woken;
}

static _Atomic int waiter_id;

static void *wait_in_thread(void *unused)
{
    waiter_id = system_thread_id();
    return wait_in_epoll() ? unused : &waiter_id;
}

static bool wait_in_second_thread(void)
{
    pthread_t thread;
    void *failure;
    pthread_create(&thread, NULL, wait_in_thread, NULL);
    while (!waiter_id)
        sched_yield();
    const int id = waiter_id;
    return write(channel[0], &id, sizeof id) == sizeof id && !pthread_join(thread, &failure) &&
           !failure;
}

static void a_timed_wait_is_left_asleep_so_that_its_time_out_is_not_put_off(void **state)
{
    (void)state;
    int child = start_child(wait_in_second_thread);
    int id;
    assert_int_equal(read(channel[1], &id, sizeof id), sizeof id);
    pthread_t thread;
    pthread_create(&thread, NULL, wait_in_thread, NULL);
    while (!waiter_id)
        sched_yield();
    unspool_space *space;
    assert_int_equal(unspool_space_open_process(child, NULL, &space), 0);
    const bool is_woken =
        is_woken_by_a_look(space, id, 0) || is_woken_by_a_look(unspool_space_local(), waiter_id, 0);
    unspool_space_close(space);
    assert_int_equal(write(channel[1], "", 1), 1);
    void *failure;
    pthread_join(thread, &failure);
    assert_null(failure);
    expect_success(child);
    assert_false(is_woken);
}

/* It waits by itself, so that no callee saves its frame pointer. The earlier call leaves return
 * addresses in the bytes that it allocates. */
static NOINLINE bool wait_in_a_variable_frame(void)
{
    const uint64_t caller = (uintptr_t)__builtin_return_address(0);
    volatile char *bytes = alloca(4096 + (size_t)channel[0]);
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    bytes[0] = (char)write(channel[0], &caller, sizeof caller);
    const long limit[4] = {LONG_SECONDS};
    return syscall(SYS_rt_sigtimedwait, &awaited, NULL, limit, sizeof(uint64_t)) == SIGUSR1 &&
           bytes[0];
}

static bool wait_after_other_calls(void)
{
    char text[64];
    return snprintf(text, sizeof text, "%f", (double)channel[0]) > 0 &&
           wait_in_a_variable_frame() && text[0];
}

static void a_frame_of_variable_size_is_crossed_without_a_stop(void **state)
{
    (void)state;
    int child = start_child(wait_after_other_calls);
    uint64_t caller;
    assert_int_equal(read(channel[1], &caller, sizeof caller), sizeof caller);
    assert_false(is_child_woken_by_a_look(child, caller));
    kill(child, SIGUSR1);
    expect_success(child);
}

static char large[1 << 20];

static bool write_much(void)
{
    return write(channel[0], large, sizeof large) == sizeof large;
}

static bool receive_much(void)
{
    return recv(channel[0], large, sizeof large, MSG_WAITALL) == sizeof large;
}

static void transfers_and_the_time_outs_of_sockets_are_left_alone(void **state)
{
    (void)state;
    int child = start_child(wait_on_socket);
    assert_false(is_child_woken_by_a_look(child, 0));
    assert_int_equal(write(channel[1], "", 1), 1);
    expect_success(child);

    child = start_child(write_much);
    assert_false(is_child_woken_by_a_look(child, 0));
    assert_int_equal(recv(channel[1], large, sizeof large, MSG_WAITALL), sizeof large);
    expect_success(child);

    child = start_child(receive_much);
    assert_int_equal(write(channel[1], large, 1), 1);
    while (recv(channel[0], large, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
        sched_yield();
    assert_false(is_child_woken_by_a_look(child, 0));
    assert_int_equal(write(channel[1], large, sizeof large - 1), sizeof large - 1);
    expect_success(child);
}

static bool sleep_under_a_filter(void)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_restart_syscall, 0, 1),
                                 BPF_STMT(BPF_RET, SECCOMP_RET_KILL),
                                 BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {COUNT_OF(code), code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 &&
           nanosleep(&(struct timespec){.tv_sec = LONG_SECONDS}, NULL) == 0;
}

static void a_sleep_is_not_sent_through_a_call_that_its_filter_forbids(void **state)
{
    (void)state;
    int child = start_child(sleep_under_a_filter);
    assert_false(is_child_woken_by_a_look(child, 0));
    kill(child, SIGTERM);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, SIGTERM);
}

static bool read_devices_until_told(void)
{
    const int zeros = open("/dev/zero", O_RDONLY);
    const int noise = open("/dev/urandom", O_RDONLY);
    static const char none[16];
    char *const tail = large + sizeof large - sizeof none;
    bool is_whole = write(channel[0], "", 1) == 1;
    for (char byte; is_whole && recv(channel[0], &byte, 1, MSG_DONTWAIT) < 0;)
        is_whole = read(noise, large, sizeof large) == sizeof large &&
                   memcmp(tail, none, sizeof none) != 0 &&
                   read(zeros, large, sizeof large) == sizeof large &&
                   memcmp(tail, none, sizeof none) == 0 &&
                   syscall(SYS_getrandom, large, sizeof large / 2, 0) == sizeof large / 2;
    return is_whole;
}

static void a_long_read_of_a_device_is_not_cut_short(void **state)
{
    (void)state;
    int child = start_child(read_devices_until_told);
    char byte;
    assert_int_equal(read(channel[1], &byte, 1), 1);
    for (int look = 0; look < 30; look++)
        look_at(child, 0);
    assert_int_equal(write(channel[1], "", 1), 1);
    expect_success(child);
}

static void ignore(int number)
{
    (void)number;
}

static bool wait_for_interruption(void)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    return !wait_in_epoll() && errno == EINTR;
}

static void a_handler_still_interrupts_a_restarted_wait(void **state)
{
    (void)state;
    int child = start_child(wait_for_interruption);
    await_sleep(child);
    look_at(child, UNSPOOL_THREADS_MAY_INTERRUPT);
    await_sleep(child);
    kill(child, SIGUSR2);
    expect_success(child);
}

static void *rest(void *barrier)
{
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static bool start_crowd_in_one_mapping(void)
{
    char *stacks = mmap(NULL, (size_t)CROWD * CROWD_STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CROWD + 1);
    for (size_t i = 0; i < CROWD; i++) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stacks + i * CROWD_STACK_SIZE, CROWD_STACK_SIZE);
        pthread_create(&thread, &attributes, rest, &barrier);
    }
    pthread_barrier_wait(&barrier);
    return write(channel[0], "", 1) == 1 && wait_on_socket();
}

static void stacks_that_share_a_mapping_are_copied_only_to_their_own_ends(void **state)
{
    (void)state;
    int child = start_child(start_crowd_in_one_mapping);
    char byte;
    assert_int_equal(read(channel[1], &byte, 1), 1);
    unspool_space *space;
    unspool_threads *threads;
    assert_int_equal(unspool_space_open_process(child, NULL, &space), 0);
    assert_int_equal(unspool_threads_open(space, NULL, &threads), 0);
    assert_int_equal(unspool_threads_count(threads), CROWD + 1);
    for (size_t i = 1; i <= CROWD; i++) {
        assert_in_range(thread_at(&threads->list, i)->stack.length, 1, CROWD_STACK_SIZE / 8);
        unspool_cursor cursor;
        int stop = unspool_cursor_init_thread(&cursor, threads, i) == 0 ? 1 : -1;
        while (stop > 0)
            stop = unspool_step(&cursor);
        assert_int_equal(stop, 0);
    }
    unspool_threads_close(threads);
    unspool_space_close(space);
    assert_int_equal(write(channel[1], "", 1), 1);
    expect_success(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_that_linux_does_not_restart_go_on),
        cmocka_unit_test(a_timed_wait_is_left_asleep_so_that_its_time_out_is_not_put_off),
        cmocka_unit_test(a_frame_of_variable_size_is_crossed_without_a_stop),
        cmocka_unit_test(transfers_and_the_time_outs_of_sockets_are_left_alone),
        cmocka_unit_test(a_sleep_is_not_sent_through_a_call_that_its_filter_forbids),
        cmocka_unit_test(a_long_read_of_a_device_is_not_cut_short),
        cmocka_unit_test(a_handler_still_interrupts_a_restarted_wait),
        cmocka_unit_test(stacks_that_share_a_mapping_are_copied_only_to_their_own_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
