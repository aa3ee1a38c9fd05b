/* What probes put in the log. */
#include "trace/support.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "unspool.h"

static void events_come_back_in_order_with_their_values(void **state)
{
    (void)state;
    start_log(UNSPOOL_TRACE_THREAD | UNSPOOL_TRACE_USER | UNSPOOL_TRACE_JIT, 0);
    unspool_trace_message("before");
    unspool_trace_thread_run(0xfffffff0, 3);
    unspool_trace_jit_add(UINT64_C(0x1122334455667788), 99, "stub");
    unspool_trace_thread_stop(0xfffffff0, UNSPOOL_THREAD_BLOCKED);
    unspool_trace_marker("after");
    const struct contents *log = stop_and_read_log();

    const unspool_event *events = log->events;
    const unsigned capabilities[] = {UNSPOOL_NO_CAPABILITY, 3, 3, 3, UNSPOOL_NO_CAPABILITY};
    assert_int_equal(log->count, 5);
    for (size_t i = 0; i < 5; i++) {
        assert_int_equal(events[i].capability, capabilities[i]);
        assert_int_equal(events[i].pid, getpid());
        assert_int_equal(events[i].tid, gettid());
        assert_true(i == 0 || events[i].time >= events[i - 1].time);
    }
    assert_string_equal(events[0].text, "before");
    assert_int_equal(events[1].values[0], 0xfffffff0);
    assert_true(events[2].values[0] == UINT64_C(0x1122334455667788));
    assert_int_equal(events[2].values[1], 99);
    assert_string_equal(events[2].text, "stub");
    assert_int_equal(events[3].values[1], UNSPOOL_THREAD_BLOCKED);
    assert_int_equal(events[4].type, UNSPOOL_EVENT_MARKER);
}

static void classes_switch_at_run_time(void **state)
{
    (void)state;
    unspool_trace_message("no log");
    assert_int_equal(unspool_trace_select(UNSPOOL_TRACE_USER, 0), UNSPOOL_ERROR_NOT_FOUND);
    start_log(UNSPOOL_TRACE_RAISE, 0);
    assert_int_equal(unspool_trace_start(NULL), UNSPOOL_ERROR_BUSY);
    unspool_trace_message("off");
    assert_int_equal(unspool_trace_select(UNSPOOL_TRACE_USER, 0), 0);
    unspool_trace_message("on");
    unspool_trace_raise(NULL, "off");
    const struct contents *log = stop_and_read_log();
    assert_int_equal(log->count, 1);
    assert_string_equal(log->events[0].text, "on");
    assert_false(unspool_trace_enabled(UNSPOOL_TRACE_ALL));
}

static void class_lists_parse(void **state)
{
    (void)state;
    unsigned on, stacks;
    assert_int_equal(unspool_trace_parse_classes("all,-cache,raise+stack", &on, &stacks), 0);
    assert_int_equal(on, UNSPOOL_TRACE_ALL & ~UNSPOOL_TRACE_CACHE);
    assert_int_equal(stacks, UNSPOOL_TRACE_RAISE);
    const char *bad[] = {"use", "users", ",", "user+", "user+stacks", "-user+stack", "user jit"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(unspool_trace_parse_classes(bad[i], &on, &stacks),
                         UNSPOOL_ERROR_INVALID_ARGUMENT);
}

static void the_environment_is_logged_only_on_request(void **state)
{
    (void)state;
    setenv("SECRET", "hunter2", 1);
    start_log(0, 0);
    assert_int_equal(unspool_trace_flush(), 0);
    const struct contents *log = read_log("log");
    assert_int_equal(count_events(log, UNSPOOL_EVENT_ENVIRONMENT), 0);
    assert_int_equal(find_event(log, UNSPOOL_EVENT_PID, 0)->values[1], getpid());
    assert_int_equal(find_event(log, UNSPOOL_EVENT_PARENT, 0)->values[1], getppid());
    assert_in_range(find_event(log, UNSPOOL_EVENT_WALL_CLOCK, 0)->values[1], time(NULL) - 100,
                    time(NULL) + 1);
    assert_non_null(strstr(find_event(log, UNSPOOL_EVENT_ARGUMENTS, 0)->text, "events"));

    unspool_trace_select(UNSPOOL_TRACE_ALL | UNSPOOL_TRACE_ENVIRONMENT, 0);
    log = stop_and_read_log();
    const unspool_event *all = find_event(log, UNSPOOL_EVENT_ENVIRONMENT, 0);
    assert_non_null(memmem(all->text, all->text_size, "SECRET=hunter2", sizeof "SECRET=hunter2"));
    assert_int_equal(count_events(log, UNSPOOL_EVENT_PID), 1);
}

static void text_is_cut_at_its_limit_and_kept_valid(void **state)
{
    (void)state;
    static char text[2 * UNSPOOL_TRACE_TEXT_MAX];
    memset(text, 'x', sizeof text - 1);
    start_log(UNSPOOL_TRACE_USER, 0);
    unspool_trace_message(text);
    unspool_trace_message("\xc3\xa9 \xf0\x9f\xa7\xb5 \xff \xc0\x80 \xed\xa0\x80 \xe2\x82");
    unspool_trace_message(NULL);
    const struct contents *log = stop_and_read_log();
    assert_int_equal(log->events[0].text_size, UNSPOOL_TRACE_TEXT_MAX);
    assert_string_equal(log->events[1].text, "\xc3\xa9 \xf0\x9f\xa7\xb5 ? ?? ??? ??");
    assert_int_equal(log->events[2].text_size, 0);
}

static void a_declared_type_is_described_once_in_each_log(void **state)
{
    (void)state;
    int type = unspool_trace_declare("collect", "generation,bytes", false);
    for (int round = 0; round < 2; round++) {
        unlink("log");
        start_log(UNSPOOL_TRACE_USER, 0);
        unspool_trace_event(type, 1, UINT64_MAX, 7, 7);
        unspool_trace_event(type, 2, 0, 0, 0);
        unspool_trace_event(type + 100, 0, 0, 0, 0);
        unspool_trace_event(UNSPOOL_ERROR_LIMIT, 0, 0, 0, 0);
        unspool_trace_event(0, 0, 0, 0, 0);
        unspool_trace_event(UNSPOOL_EVENT_MESSAGE, 0, 0, 0, 0);
        const struct contents *log = stop_and_read_log();
        assert_int_equal(log->count, 3);
        assert_int_equal(log->events[0].values[0], type);
        assert_memory_equal(log->events[0].text, "collect\0generation,bytes", 25);
        const uint64_t values[5] = {(uint64_t)type, 1, UINT64_MAX};
        assert_memory_equal(log->events[1].values, values, sizeof values);
    }
}

static void declare_past_the_limit(void)
{
    int count = 0;
    while (unspool_trace_declare("type", "", false) > 0)
        count++;
    if (count > UNSPOOL_TRACE_TYPES_MAX || count < UNSPOOL_TRACE_TYPES_MAX - 10)
        abort();
}

static void bad_declarations_are_refused(void **state)
{
    (void)state;
    char name[128] = "";
    int status;
    memset(name, 'n', 127);
    assert_int_equal(unspool_trace_declare("", "a", false), UNSPOOL_ERROR_INVALID_ARGUMENT);
    assert_int_equal(unspool_trace_declare("t", "a,,b", false), UNSPOOL_ERROR_INVALID_ARGUMENT);
    assert_int_equal(unspool_trace_declare("t", "a,b,c,d,e", false), UNSPOOL_ERROR_LIMIT);
    assert_int_equal(unspool_trace_declare(name, "", false), UNSPOOL_ERROR_LIMIT);
    assert_true(unspool_trace_declare(name + 1, "", false) > 0);
    run_child(declare_past_the_limit, &status);
    assert_int_equal(status, 0);
}

static const unspool_event *find_numbered(const struct contents *log, unspool_event_type type,
                                          uint64_t number)
{
    for (size_t i = 0;; i++) {
        if (find_event(log, type, i)->values[0] == number)
            return find_event(log, type, i);
    }
}

/* Gives the address of the frame `depth` callers out from an event's innermost. */
static uint64_t stack_address(const struct contents *log, const unspool_event *event, size_t depth)
{
    const unspool_event *frame = find_numbered(log, UNSPOOL_EVENT_FRAME, event->stack);
    while (depth-- > 0)
        frame = find_numbered(log, UNSPOOL_EVENT_FRAME, frame->values[1]);
    return find_numbered(log, UNSPOOL_EVENT_MODULE, frame->values[2])->values[1] + frame->values[3];
}

static uintptr_t inner_return, outer_return;

static KEEP void inner(void)
{
    inner_return = (uintptr_t)__builtin_return_address(0) & ~(uintptr_t)1;
    unspool_trace_message("here");
}

static KEEP void outer(void)
{
    outer_return = (uintptr_t)__builtin_return_address(0) & ~(uintptr_t)1;
    inner();
    __asm__ volatile("");
}

static void assert_returns_to(uint64_t lookup_address, uintptr_t return_address)
{
    assert_in_range(return_address - lookup_address, 0, 1);
}

static void a_stack_starts_at_its_probe_and_is_stored_once(void **state)
{
    (void)state;
    start_log(UNSPOOL_TRACE_USER, UNSPOOL_TRACE_USER);
    for (volatile int i = 0; i < 1000; i++)
        outer();
    const struct contents *log = stop_and_read_log();
    const unspool_event *last = find_event(log, UNSPOOL_EVENT_MESSAGE, 999);
    assert_int_equal(last->stop, 0);
    assert_returns_to(stack_address(log, last, 1), inner_return);
    assert_returns_to(stack_address(log, last, 2), outer_return);
    assert_in_range(count_events(log, UNSPOOL_EVENT_FRAME), 4, 20);
}

static KEEP void descend(int depth, int type)
{
    if (depth > 0)
        descend(depth - 1, type);
    else
        unspool_trace_event(type, 0, 0, 0, 0);
    __asm__ volatile("");
}

static void too_deep_a_stack_keeps_its_inner_frames_and_says_so(void **state)
{
    (void)state;
    start_log(UNSPOOL_TRACE_USER, 0);
    descend(UNSPOOL_TRACE_FRAMES_MAX + 100, unspool_trace_declare("deep", "", true));
    const struct contents *log = stop_and_read_log();
    assert_int_equal(find_event(log, UNSPOOL_EVENT_DECLARED, 0)->stop, UNSPOOL_ERROR_TRUNCATED);
    assert_int_equal(count_events(log, UNSPOOL_EVENT_FRAME), UNSPOOL_TRACE_FRAMES_MAX);
}

static KEEP void branch(int depth)
{
    if (depth == 0) {
        unspool_trace_message("");
        return;
    }
    branch(depth - 1);
    __asm__ volatile("");
    branch(depth - 1);
    __asm__ volatile("nop");
}

static int compare_numbers(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

/* Some 390,000 frames, which is more than the log remembers at once. */
static void every_frame_is_defined_when_the_table_of_frames_fills(void **state)
{
    (void)state;
    static uint64_t defined[400000];
    size_t count = 0;
    start_log(UNSPOOL_TRACE_USER, UNSPOOL_TRACE_USER);
    branch(17);
    const struct contents *log = stop_and_read_log();
    assert_int_equal(count_events(log, UNSPOOL_EVENT_MESSAGE), 1 << 17);
    assert_in_range(count_events(log, UNSPOOL_EVENT_FRAME), 3 << 17, (3 << 17) + 100);
    for (size_t i = 0; i < log->count; i++) {
        if (log->events[i].type == UNSPOOL_EVENT_FRAME)
            defined[count++] = log->events[i].values[0];
    }
    qsort(defined, count, sizeof *defined, compare_numbers);
    for (const unspool_event *event = log->events; event < log->events + log->count; event++) {
        uint64_t used = event->type == UNSPOOL_EVENT_FRAME ? event->values[1] : event->stack;
        assert_true(!used || bsearch(&used, defined, count, sizeof used, compare_numbers));
    }
}

/* Release 1.0 wrote the log, with every type of event that it could, and read it as the text. */
static void a_log_of_the_first_release_reads_as_it_did(void **state)
{
    (void)state;
    char expected[512], line[512];
    snprintf(line, sizeof line, "%s/tests/trace/release_1_0.eventlog", getenv("SRCDIR"));
    const struct contents *log = read_log(line);
    assert_true(log->status.ended && log->status.skipped == 0);
    snprintf(line, sizeof line, "%s/tests/trace/release_1_0.txt", getenv("SRCDIR"));
    FILE *text = fopen(line, "r");
    assert_non_null(text);
    for (const unspool_event *event = log->events; event < log->events + log->count; event++) {
        char *at = line;
        at += sprintf(at, "%d %" PRIu32 " %" PRIu32 " %u %" PRIu64 " %" PRIx64 " %d ", event->type,
                      event->pid, event->tid, event->capability, event->time, event->stack,
                      event->stop);
        for (size_t i = 0; i < 8; i++)
            at += sprintf(at, "%" PRIx64 " ", event->values[i]);
        for (size_t i = 0; i < event->text_size; i++)
            *at++ = (char)(event->text[i] >= ' ' && event->text[i] <= '~' ? event->text[i] : '?');
        memcpy(at, ".\n", sizeof ".\n");
        assert_non_null(fgets(expected, sizeof expected, text));
        assert_string_equal(line, expected);
    }
    assert_int_equal(fgetc(text), EOF);
    fclose(text);
}

static uint64_t interrupted_pc;

static void sample_handler(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    void *pc;
    unspool_backtrace_context(context, &pc, 1, 0, NULL);
    interrupted_pc = (uintptr_t)pc;
    unspool_trace_sample(context, UNSPOOL_CLOCK_WALL, 50, 5);
}

static void a_sample_starts_at_the_interrupted_instruction(void **state)
{
    (void)state;
    struct sigaction action = {.sa_sigaction = sample_handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    start_log(UNSPOOL_TRACE_SAMPLE, 0);
    errno = EDOM;
    raise(SIGUSR1);
    unspool_trace_flush();
    assert_int_equal(errno, EDOM);
    const struct contents *log = stop_and_read_log();
    const unspool_event *sample = find_event(log, UNSPOOL_EVENT_SAMPLE, 0);
    assert_int_equal(sample->values[0], 250);
    assert_int_equal(sample->values[1], UNSPOOL_CLOCK_WALL);
    assert_int_equal(sample->values[2], 50);
    assert_int_equal(stack_address(log, sample, 0), interrupted_pc);
}

static void the_cache_and_the_modules_are_logged(void **state)
{
    (void)state;
    start_log(UNSPOOL_TRACE_CACHE | UNSPOOL_TRACE_MODULE, 0);
    unspool_cache_flush(unspool_space_local());
    unspool_cache_resize(unspool_space_local(), 1000);
    const struct contents *log = stop_and_read_log();
    assert_true(count_events(log, UNSPOOL_EVENT_CACHE_FLUSH) >= 1);
    assert_int_equal(find_event(log, UNSPOOL_EVENT_CACHE_RESIZE, 0)->values[0], 1024);
    const unspool_event *program = find_event(log, UNSPOOL_EVENT_MODULE, 0);
    char *path = realpath("/proc/self/exe", NULL);
    assert_string_equal(program->text + program->values[4], path);
    assert_in_range((uintptr_t)inner, program->values[2], program->values[3]);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACE_TEST(events_come_back_in_order_with_their_values),
        TRACE_TEST(classes_switch_at_run_time),
        TRACE_TEST(class_lists_parse),
        TRACE_TEST(the_environment_is_logged_only_on_request),
        TRACE_TEST(text_is_cut_at_its_limit_and_kept_valid),
        TRACE_TEST(a_declared_type_is_described_once_in_each_log),
        TRACE_TEST(bad_declarations_are_refused),
        TRACE_TEST(a_stack_starts_at_its_probe_and_is_stored_once),
        TRACE_TEST(too_deep_a_stack_keeps_its_inner_frames_and_says_so),
        TRACE_TEST(every_frame_is_defined_when_the_table_of_frames_fills),
        TRACE_TEST(a_log_of_the_first_release_reads_as_it_did),
        TRACE_TEST(a_sample_starts_at_the_interrupted_instruction),
        TRACE_TEST(the_cache_and_the_modules_are_logged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
