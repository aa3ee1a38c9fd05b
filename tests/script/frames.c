/* Holds script frames to a toy interpreter's own record of its calls, wherever frames are shown. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/live.h"

/* One activation of the dispatch function runs two script calls, "outer" and "inner". */
struct activation {
    struct activation *caller;
    uint32_t level;
};

static struct activation *current;
static bool uses_tokens;
static unsigned expansions;
static int handle;
static int runtime_thread;

static void dispatch(uint32_t level, void (*innermost)(void));

/* NOLINTBEGIN(misc-no-recursion): scripts call C, which calls scripts. */
static KEEP void plumbing(uint32_t level, void (*innermost)(void))
{
    dispatch(level, innermost);
    NO_TAIL_CALL();
}

static KEEP void dispatch(uint32_t level, void (*innermost)(void))
{
    struct activation activation = {current, level};
    current = &activation;
    if (level > 1)
        plumbing(level - 1, innermost);
    else
        innermost();
    current = activation.caller;
}
/* NOLINTEND(misc-no-recursion) */

static void name_token(void *data, uint64_t token, unspool_script_walk *walk)
{
    char name[] = "?nner"; /* On the stack, so the library must copy it. */
    name[0] = 'i';
    unspool_script_add(walk, token % 2 ? name : "out\xc3\xa9r", data, (uint32_t)token);
}

static int expand(void *data, const unspool_cursor *cursor, unspool_script_walk *walk)
{
    unspool_procedure procedure;
    expansions++;
    CHECK_EQUAL(unspool_cursor_procedure(cursor, &procedure), 0);
    if ((procedure.start | 1) == ((uintptr_t)plumbing | 1))
        return UNSPOOL_SCRIPT_PLUMBING;
    const struct activation *activation = current;
    for (uint64_t i = walk->state[0]++; i > 0; i--)
        activation = activation->caller;
    for (uint32_t line = 10 * activation->level + 1; line >= 10 * activation->level; line--) {
        if (uses_tokens)
            unspool_script_add_token(walk, line);
        else
            name_token(data, line, walk);
    }
    return 0;
}

static void describe_thread(void *data, int tid, unspool_script_thread *thread)
{
    (void)data;
    if (tid == runtime_thread)
        *thread = (unspool_script_thread){.name = "first", .status = "runs", .note = "a note"};
}

static void start_runtime(bool with_tokens)
{
    const unspool_script_range ranges[] = {{(uintptr_t)dispatch, 0}, {(uintptr_t)plumbing, 0}};
    const unspool_script_runtime runtime = {sizeof runtime, "toy",      ranges,          2,
                                            expand,         name_token, describe_thread, "app.toy"};
    uses_tokens = with_tokens;
    runtime_thread = getpid();
    handle = unspool_script_register(unspool_space_local(), &runtime);
    CHECK(handle > 0);
}

/* Fails unless the pieces, which end at NULL, are in `text` in this order. */
static void check_in_order(const char *text, const char *const *pieces)
{
    for (const char *at = text; *pieces; pieces++) {
        if (!(at = strstr(at, *pieces)))
            FAIL("no \"%s\" in its place in:\n%s", *pieces, text);
    }
}

#define CHECK_IN_ORDER(text, ...) check_in_order(text, (const char *const[]){__VA_ARGS__, NULL})

static int output;

static int new_output(void)
{
    return output = memfd_create("output", 0);
}

static const char *output_text(void)
{
    static char text[1 << 14];
    ssize_t size = pread(output, text, sizeof text - 1, 0);
    CHECK(size > 0);
    text[size] = '\0';
    return text;
}

static KEEP void check_frames(void)
{
    unspool_frame frames[64];
    unspool_cursor cursor;
    int stop = 1;
    unspool_cursor_init(&cursor);
    CHECK(unspool_script_backtrace(&cursor, 0, frames, LENGTH(frames), &stop) > 12);
    CHECK_EQUAL(stop, 0);
    CHECK_EQUAL(frames[3].pc, RETURN_ADDRESS());
    for (uint32_t i = 0; i < 12; i++) {
        unspool_location location;
        const char *language;
        bool is_script = i % 4 == 1 || i % 4 == 2;
        CHECK_EQUAL(frames[i].method == UNSPOOL_METHOD_SCRIPT, is_script);
        CHECK_EQUAL(frames[i].plumbing, i > 0 && i % 4 == 0);
        CHECK_EQUAL(
            unspool_script_location(unspool_space_local(), &frames[i], &location, &language),
            is_script ? 0 : UNSPOOL_ERROR_NOT_FOUND);
        if (!is_script)
            continue;
        CHECK(strcmp(location.function, i % 2 ? "inner" : "out\xc3\xa9r") == 0);
        CHECK(strcmp(location.file, "app.toy") == 0 && strcmp(language, "toy") == 0);
        CHECK_EQUAL(location.line, 10 * (i / 4 + 1) + i % 2);
    }
}

static void script_frames_come_before_the_frame_that_runs_them(void)
{
    start_runtime(false);
    dispatch(3, check_frames);
}

static void tokens_are_named_later(void)
{
    start_runtime(true);
    dispatch(3, check_frames);
}

static jmp_buf escape;

static int jump_at_script_frame(void *data, const unspool_frame *frame)
{
    (void)data;
    if (frame->method == UNSPOOL_METHOD_SCRIPT)
        longjmp(escape, 1);
    return 0;
}

static KEEP void cut_walks_short(void)
{
    unspool_frame frames[2];
    unspool_cursor cursor;
    int stop = 0;
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_script_backtrace(&cursor, 0, frames, LENGTH(frames), &stop), 2);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_TRUNCATED);
    if (setjmp(escape) == 0) {
        unspool_cursor_init(&cursor);
        unspool_walk(&cursor, 0, jump_at_script_frame, NULL);
        FAIL("the walk met no script frame");
    }
}

static void a_walk_that_is_cut_short_leaves_nothing_stale(void)
{
    start_runtime(false);
    dispatch(2, cut_walks_short);
    dispatch(3, check_frames);
}

static KEEP void walk_for_addresses(void)
{
    void *pcs[64];
    for (enum walk_api api = 0; api < WALK_API_COUNT; api++)
        CHECK(live_walk(api, pcs, LENGTH(pcs), NULL) > 5);
}

static void walks_for_addresses_never_ask_the_runtime(void)
{
    start_runtime(false);
    dispatch(3, walk_for_addresses);
    CHECK_EQUAL(expansions, 0);
}

static KEEP void print_stacks(void)
{
    CHECK_EQUAL(unspool_print_stack(new_output(), 0), 0);
    CHECK_IN_ORDER(output_text(), "#00: print_stacks (",
                   "#01: inner (app.toy:11) [script]\n#02: out\xc3\xa9r (app.toy:10) [script]\n",
                   "#03: dispatch (", "#04: inner (app.toy:21) [script]\n", "#06: dispatch (");
    CHECK_EQUAL(unspool_print_stack(new_output(), UNSPOOL_PRINT_PLUMBING), 0);
    CHECK_IN_ORDER(output_text(), "#03: dispatch (", "#04: plumbing (", "#05: inner (app.toy:21)");
    CHECK_EQUAL(unspool_print_stack(new_output(), UNSPOOL_PRINT_RAW), 0);
    CHECK_IN_ORDER(output_text(), "#00: ???[", "#01: inner (app.toy:11) [script]\n", "#03: ???[");
}

static void text_marks_script_frames_and_hides_plumbing(void)
{
    start_runtime(false);
    dispatch(2, print_stacks);
}

static KEEP void raise_twice(void)
{
    unspool_exception_raise(current);
    unspool_exception_reraise(current->caller);
}

static void an_exception_keeps_its_script_frames(void)
{
    start_runtime(true);
    CHECK_EQUAL(unspool_exception_enable(true), 0);
    dispatch(3, raise_twice);
    CHECK_EQUAL(unspool_exception_print(new_output(), 0), 0);
    CHECK_IN_ORDER(output_text(), "raised at:\n#00: raise_twice (", "#01: inner (app.toy:11)",
                   "#03: dispatch (", ")\nraised again at:\n#00: raise_twice (",
                   "#04: inner (app.toy:21)", "#06: dispatch (");
    CHECK(!strstr(output_text(), "#07"));

    CHECK_EQUAL(unspool_script_unregister(unspool_space_local(), handle), 0);
    CHECK_EQUAL(unspool_script_unregister(unspool_space_local(), handle), UNSPOOL_ERROR_NOT_FOUND);
    CHECK_EQUAL(unspool_exception_print(new_output(), 0), 0);
    CHECK_IN_ORDER(output_text(), "#01: ??? [script]\n");
}

static void a_crash_report_shows_script_frames(void)
{
    const unspool_crash_options options = {.size = sizeof options, .descriptor = new_output()};
    int status = 0;
    if (fork() == 0) {
        start_runtime(false);
        unspool_crash_install(&options);
        dispatch(2, abort);
    }
    CHECK(wait(&status) > 0 && WIFSIGNALED(status));
    CHECK_IN_ORDER(output_text(), "script thread \"first\" [runs]\nnote: a note\n",
                   ": inner (app.toy:11) [script]\n", ": out\xc3\xa9r (app.toy:20) [script]\n");
    CHECK(!strstr(output_text(), "plumbing"));
}

static KEEP void log_message(void)
{
    unspool_trace_message("here");
    NO_TAIL_CALL();
}

static void a_log_has_script_frames_and_each_function_once(void)
{
    char folder[] = "/tmp/unspool-script-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    start_runtime(true);
    const unspool_trace_options options = {sizeof options, "log", UNSPOOL_TRACE_USER,
                                           UNSPOOL_TRACE_USER, 0};
    CHECK_EQUAL(unspool_trace_start(&options), 0);
    dispatch(2, log_message);
    CHECK_EQUAL(unspool_trace_stop(), 0);
    unspool_log *log;
    CHECK_EQUAL(unspool_log_open("log", &log), 0);
    CHECK(unlink("log") == 0 && rmdir(folder) == 0);

    /* Functions come innermost first, and frames outermost first. */
    static const char *const names[] = {"toy\0inner\0app.toy", "toy\0out\xc3\xa9r\0app.toy"};
    static const uint64_t lines[] = {20, 21, 10, 11};
    uint64_t numbers[2] = {0};
    size_t functions = 0, frames = 0, hidden = 0;
    for (unspool_event event; unspool_log_next(log, &event) > 0;) {
        if (event.type == UNSPOOL_EVENT_SCRIPT_FUNCTION) {
            CHECK(functions < 2 && event.text_size == 17 + functions);
            CHECK(memcmp(event.text, names[functions], event.text_size) == 0);
            numbers[functions++] = event.values[0];
        } else if (event.type == UNSPOOL_EVENT_FRAME && event.values[4] == UNSPOOL_METHOD_SCRIPT) {
            CHECK(frames < 4 && event.values[2] == numbers[1 - frames % 2]);
            CHECK_EQUAL(event.values[3], lines[frames++]);
        } else if (event.type == UNSPOOL_EVENT_FRAME) {
            hidden += event.values[5] == UNSPOOL_LOG_FRAME_PLUMBING;
        }
    }
    CHECK(frames == 4 && hidden == 1);
    unspool_log_close(log);
}

static void a_runtime_that_comes_and_goes_never_runs_out(void)
{
    for (int i = 0; i < 3 * UNSPOOL_SCRIPT_RUNTIMES_MAX; i++) {
        start_runtime(false);
        dispatch(3, check_frames);
        CHECK_EQUAL(unspool_script_unregister(unspool_space_local(), handle), 0);
    }
    expansions = 0;
    CHECK_EQUAL(unspool_exception_enable(true), 0);
    dispatch(2, raise_twice);
    CHECK_EQUAL(expansions, 0);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(script_frames_come_before_the_frame_that_runs_them),
        LIVE_CASE(tokens_are_named_later),
        LIVE_CASE(a_walk_that_is_cut_short_leaves_nothing_stale),
        LIVE_CASE(walks_for_addresses_never_ask_the_runtime),
        LIVE_CASE(text_marks_script_frames_and_hides_plumbing),
        LIVE_CASE(an_exception_keeps_its_script_frames),
        LIVE_CASE(a_crash_report_shows_script_frames),
        LIVE_CASE(a_log_has_script_frames_and_each_function_once),
        LIVE_CASE(a_runtime_that_comes_and_goes_never_runs_out),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
