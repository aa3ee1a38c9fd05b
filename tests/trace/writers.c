/* The log under many writers: threads, signal handlers, and writers that never return. */
#include "trace/support.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "trace/log/buffer.h"

#ifndef EVENTS_IN_ALL
#define EVENTS_IN_ALL 10000000
#endif

enum {
    THREADS = 8,
    EVENTS_EACH = EVENTS_IN_ALL / THREADS
};

static atomic_uint handler_events;

static void set_alarm(void (*handler)(int), long microseconds)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void allow_alarms(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    pthread_sigmask(how, &set, NULL);
}

static void write_from_handler(int number)
{
    (void)number;
    unspool_trace_thread_create(EVENTS_IN_ALL + atomic_fetch_add(&handler_events, 1));
}

static void *write_numbers(void *first)
{
    allow_alarms(SIG_UNBLOCK);
    for (uint32_t i = 0; i < EVENTS_EACH; i++)
        unspool_trace_thread_create((uint32_t)(uintptr_t)first + i);
    return NULL;
}

/* Fails if a number comes twice or is out of range. Returns how many came or were dropped. */
static uint64_t account_for_numbers(uint32_t limit)
{
    unspool_log *log;
    unspool_event event;
    unspool_log_status status;
    uint64_t count = 0;
    uint8_t *seen = calloc(limit + 1, 1);
    assert_int_equal(unspool_log_open("log", &log), 0);
    while (unspool_log_next(log, &event) > 0) {
        if (event.type == UNSPOOL_EVENT_DROPPED)
            continue;
        if (event.values[0] >= limit || seen[event.values[0]]++)
            fail_msg("event %llu is wrong", (unsigned long long)event.values[0]);
        count++;
    }
    unspool_log_get_status(log, &status);
    unspool_log_close(log);
    free(seen);
    assert_true(status.ended);
    assert_int_equal(status.skipped, 0);
    return count + status.dropped;
}

static void each_event_of_threads_and_handlers_is_read_or_counted(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    start_log(UNSPOOL_TRACE_THREAD, 0);
    allow_alarms(SIG_BLOCK);
    set_alarm(write_from_handler, 50);
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, write_numbers, (void *)(i * EVENTS_EACH));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    set_alarm(SIG_IGN, 0);
    allow_alarms(SIG_UNBLOCK);
    assert_int_equal(unspool_trace_stop(), 0);
    uint32_t total = EVENTS_IN_ALL + atomic_load(&handler_events);
    assert_true(total > EVENTS_IN_ALL);
    assert_int_equal(account_for_numbers(total), total);
}

static void events_are_dropped_and_counted_when_no_buffer_is_free(void **state)
{
    (void)state;
    static struct writer holders[WRITER_BUFFERS];
    start_log(UNSPOOL_TRACE_THREAD, 0);
    for (size_t i = 0; i < WRITER_BUFFERS; i++)
        assert_true(writer_begin(&holders[i]));
    for (uint32_t i = 0; i < 5; i++)
        unspool_trace_thread_create(i);
    for (size_t i = 0; i < WRITER_BUFFERS; i++)
        writer_end(&holders[i]);
    unspool_trace_thread_create(5);
    const struct contents *log = stop_and_read_log();
    assert_int_equal(count_events(log, UNSPOOL_EVENT_THREAD_CREATE), 1);
    assert_int_equal(log->status.dropped, 5);
}

static void a_stalled_writer_costs_only_its_own_event(void **state)
{
    (void)state;
    struct writer stalled;
    const uint64_t values[EVENT_VALUES_MAX] = {99};
    start_log(UNSPOOL_TRACE_THREAD, 0);
    unspool_trace_thread_create(0);
    assert_true(writer_begin(&stalled));
    writer_add(&stalled, UNSPOOL_EVENT_THREAD_CREATE, values, 0);
    unspool_trace_thread_create(1);
    assert_int_equal(unspool_trace_flush(), UNSPOOL_ERROR_BUSY);
    const struct contents *log = stop_and_read_log();
    assert_int_equal(count_events(log, UNSPOOL_EVENT_THREAD_CREATE), 2);
    assert_int_equal(log->status.dropped, 1);

    /* When it comes back during the next log, nothing of it gets in, even if it fills its buffer.
     */
    unlink("log");
    start_log(UNSPOOL_TRACE_THREAD, 0);
    while (writer_add(&stalled, UNSPOOL_EVENT_THREAD_CREATE, values, 0))
        continue;
    writer_end(&stalled);
    log = stop_and_read_log();
    assert_int_equal(log->count, 0);
}

static sigjmp_buf time_out;

/* Leaves a claim behind, as a handler that jumps out of a probe does. */
static KEEP void abandon_claim(void)
{
    struct writer writer;
    assert_true(writer_begin(&writer));
    /* Signals that are blocked could not have run a handler. */
    if (writer.holder == HOLDER_MASKED)
        writer_end(&writer);
}

static size_t count_claimed_buffers(void)
{
    size_t count = 0;
    for (size_t i = 0; i < WRITER_BUFFERS; i++)
        count += state_holder(atomic_load(&log_pool.buffers[i].state)) != 0;
    return count;
}

static void jump_out(int number)
{
    siglongjmp(time_out, number);
}

static void events_still_arrive_after_many_jumps_out_of_probes(void **state)
{
    (void)state;
    start_log(UNSPOOL_TRACE_THREAD | UNSPOOL_TRACE_USER, 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = jump_out}, NULL);
    for (volatile int round = 0; round < 8 * WRITER_BUFFERS; round++) {
        if (sigsetjmp(time_out, 1))
            continue;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20}, NULL);
        for (;;)
            unspool_trace_message("working");
    }
    assert_in_range(count_claimed_buffers(), 0, 1);
    for (uint32_t i = 0; i < 100; i++)
        unspool_trace_thread_create(i);
    assert_int_equal(count_events(stop_and_read_log(), UNSPOOL_EVENT_THREAD_CREATE), 100);
}

static void a_claim_is_taken_back_once_its_frame_is_reused(void **state)
{
    (void)state;
    start_log(UNSPOOL_TRACE_THREAD, 0);
    abandon_claim();
    assert_int_equal(count_claimed_buffers(), 1);
    abandon_claim();
    assert_int_equal(count_claimed_buffers(), 0);
    assert_int_equal(stop_and_read_log()->status.dropped, 1);
}

static void *abandon_claim_and_idle(void *barrier)
{
    unspool_trace_thread_create(0);
    abandon_claim();
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return NULL;
}

static void threads_that_abandon_claims_neither_stop_the_log_nor_outlast_it(void **state)
{
    (void)state;
    pthread_t threads[WRITER_BUFFERS + 10];
    const size_t count = sizeof threads / sizeof *threads;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, count + 1);
    start_log(UNSPOOL_TRACE_THREAD, 0);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, abandon_claim_and_idle, &barrier), 0);
    pthread_barrier_wait(&barrier);
    assert_int_equal(count_claimed_buffers(), WRITER_OPEN_BUFFERS);
    unspool_trace_thread_create(1);
    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    /* A join returns a moment before the kernel forgets the thread. */
    while (count_claimed_buffers() > 0)
        unspool_trace_flush();
    assert_int_equal(count_events(stop_and_read_log(), UNSPOOL_EVENT_THREAD_CREATE), count + 1);
}

/* A log is stopped once it has the first number of messages. The second bounds it, in case the
 * thread that stops it is held up. */
enum {
    MESSAGES_AWAITED = 300,
    MESSAGES_MAX = 30000
};

static atomic_bool is_done;
static atomic_uint messages;

static void *write_until_done(void *unused)
{
    while (!atomic_load(&is_done)) {
        if (unspool_trace_enabled(UNSPOOL_TRACE_USER) && atomic_load(&messages) < MESSAGES_MAX) {
            unspool_trace_message("with a stack");
            atomic_fetch_add(&messages, 1);
        }
    }
    return unused;
}

static bool has_frame(const struct contents *log, uint64_t number)
{
    for (size_t i = 0; i < log->count; i++) {
        if (log->events[i].type == UNSPOOL_EVENT_FRAME && log->events[i].values[0] == number)
            return true;
    }
    return false;
}

static void logs_start_and_stop_while_others_write(void **state)
{
    (void)state;
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, write_until_done, NULL);
    for (int round = 0; round < 30; round++) {
        atomic_store(&messages, 0);
        start_log(UNSPOOL_TRACE_USER, UNSPOOL_TRACE_USER);
        while (atomic_load(&messages) < MESSAGES_AWAITED)
            usleep(100);
        const struct contents *log = stop_and_read_log();
        /* Each thread may have counted one message that was meant for the last log. */
        assert_true(count_events(log, UNSPOOL_EVENT_MESSAGE) >= MESSAGES_AWAITED - 2);
        uint64_t checked = 0;
        for (size_t i = 0; i < log->count; i++) {
            uint64_t stack = log->events[i].stack;
            assert_true(!stack || stack == checked || has_frame(log, stack));
            checked = stack;
        }
        unlink("log");
    }
    atomic_store(&is_done, true);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static volatile uint32_t *finished_events;

static void exit_from_handler(int number)
{
    (void)number;
    unspool_trace_stop();
    _exit(0);
}

static void write_until_the_alarm(void)
{
    start_log(UNSPOOL_TRACE_THREAD, 0);
    set_alarm(exit_from_handler, 2000);
    for (;; *finished_events += 1)
        unspool_trace_thread_create(*finished_events);
}

static void a_handler_may_end_the_log_under_its_own_thread(void **state)
{
    (void)state;
    finished_events = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < 20; round++) {
        int status;
        *finished_events = 0;
        run_child(write_until_the_alarm, &status);
        assert_int_equal(status, 0);
        uint32_t finished = *finished_events;
        assert_in_range(account_for_numbers(finished + 1), finished, finished + 1);
        unlink("log");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACE_TEST(each_event_of_threads_and_handlers_is_read_or_counted),
        TRACE_TEST(events_are_dropped_and_counted_when_no_buffer_is_free),
        TRACE_TEST(a_stalled_writer_costs_only_its_own_event),
        TRACE_TEST(a_claim_is_taken_back_once_its_frame_is_reused),
        TRACE_TEST(threads_that_abandon_claims_neither_stop_the_log_nor_outlast_it),
        TRACE_TEST(logs_start_and_stop_while_others_write),
        TRACE_TEST(a_handler_may_end_the_log_under_its_own_thread),
        TRACE_TEST(events_still_arrive_after_many_jumps_out_of_probes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
