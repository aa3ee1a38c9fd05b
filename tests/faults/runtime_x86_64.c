/* What a runtime uses, with each system call and allocation failed in turn: generated code, the
 * event log, the ring, exception backtraces and crash reports. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "faults/injector.h"
#include "jit/generate.h"
#include "support/live.h"
#include "unspool/crash.h"
#include "unspool/exception.h"
#include "unspool/log.h"
#include "unspool/print.h"
#include "unspool/probe.h"
#include "unspool/ring.h"

static struct generated function;
static uintptr_t beyond_function;
static bool has_crossed;

static void generate_function(void)
{
    generate(&function, generate_map(1), SHAPE_LARGE, 0);
}

static KEEP void look_back(void *unused)
{
    (void)unused;
    void *pcs[4];
    size_t count = unspool_backtrace(pcs, LENGTH(pcs), 0, NULL);
    has_crossed = count == LENGTH(pcs);
    CHECK(!has_crossed || (uintptr_t)pcs[3] == beyond_function);
}

static KEEP bool walk_through_function(void)
{
    beyond_function = RETURN_ADDRESS();
    function.call(look_back, NULL, 0);
    return has_crossed;
}

/* An error must leave nothing registered, and removal cannot fail. */
static bool register_both_ways(void)
{
    const unspool_jit_code *code = &function.code;
    bool is_added = unspool_jit_add(code) == 0;
    bool is_whole = is_added && walk_through_function();
    CHECK_EQUAL(unspool_jit_remove(code->start), is_added ? 0 : UNSPOOL_ERROR_NOT_FOUND);
    is_added = unspool_jit_add_eh_frame(code->eh_frame, code->eh_frame_size) == 0;
    is_whole &= is_added && walk_through_function();
    CHECK_EQUAL(unspool_jit_remove_eh_frame(code->eh_frame),
                is_added ? 0 : UNSPOOL_ERROR_NOT_FOUND);
    return is_whole;
}

static void generated_code(void)
{
    fail_in_turn(&(struct job){generate_function, register_both_ways, .keeps_memory = true});
}

static char log_path[64];
static int start_result;

static void choose_log_path(void)
{
    snprintf(log_path, sizeof log_path, "/tmp/unspool-faults-%d.eventlog", getpid());
}

static bool write_log(void)
{
    const unspool_trace_options options = {sizeof options, log_path, UNSPOOL_TRACE_USER,
                                           UNSPOOL_TRACE_USER, UNSPOOL_TRACE_SHARE};
    if ((start_result = unspool_trace_start(&options)) != 0)
        return false;
    unspool_trace_message("first");
    unspool_trace_flush();
    unspool_trace_message("last");
    return unspool_trace_stop() == 0;
}

/* Returns how many of the two messages the log has, or an error. */
static int count_messages(bool *has_ended)
{
    unspool_log *log;
    int result = unspool_log_open(log_path, &log);
    if (result != 0)
        return result;
    int count = 0;
    for (unspool_event event; (result = unspool_log_next(log, &event)) > 0;) {
        if (event.type == UNSPOOL_EVENT_MESSAGE)
            CHECK(event.stack && !memcmp(event.text, count++ ? "last" : "first", event.text_size));
    }
    unspool_log_status status;
    unspool_log_get_status(log, &status);
    *has_ended = status.ended;
    unspool_log_close(log);
    return result < 0 ? result : count;
}

static void check_log(bool is_whole)
{
    bool has_ended = false;
    int count = count_messages(&has_ended);
    CHECK(start_result != 0 || count >= 0);
    CHECK(!is_whole || (count == 2 && has_ended));
    unlink(log_path);
}

/* A log whose closing is deferred still has a page of its file mapped. */
static void writing_an_event_log(void)
{
    fail_in_turn(&(struct job){choose_log_path, write_log, check_log, .keeps_memory = true,
                               .spare_pages = 1, .defers_closing = true, .needs_its_pid = true});
}

static bool read_log(void)
{
    bool has_ended = false;
    int count = count_messages(&has_ended);
    CHECK(count == UNSPOOL_ERROR_IO || count == UNSPOOL_ERROR_NO_MEMORY ||
          (count == 2 && has_ended));
    return count == 2;
}

static void reading_an_event_log(void)
{
    choose_log_path();
    CHECK(write_log());
    int descriptor = open(log_path, O_RDONLY);
    unlink(log_path);
    snprintf(log_path, sizeof log_path, "/proc/self/fd/%d", descriptor);
    fail_in_turn(&(struct job){.run = read_log});
}

/* The symbolizer that the printer keeps also keeps the arena block of a read that failed, and the
 * index of the symbol table that it then turned to. */
enum {
    RETRY_PAGES = 64
};

/* Takes the result of a *_strings call, whose line at `index` must have `name` or be raw. */
static bool has_line(int count, char **lines, int index, const char *name)
{
    if (count < 0)
        return false;
    CHECK(index < count);
    bool has_name = strstr(lines[index], name);
    if (!has_name && !strstr(lines[index], "???["))
        FAIL("%s is shown as %s", name, lines[index]);
    free((void *)lines);
    return has_name;
}

static bool show_ring(void)
{
    unspool_ring_current_ = NULL; /* As in a new thread: one that was refused does not ask again. */
    CHECK(unspool_ring_enable(2) == 0);
    unspool_ring_note("label");
    unspool_ring_note_function((const void *)show_ring);
    char **lines = NULL;
    int count = unspool_ring_strings(0, &lines);
    CHECK(count < 0 || count == 2);
    return has_line(count, lines, 0, __func__);
}

static void the_ring(void)
{
    fail_in_turn(&(struct job){.run = show_ring, .keeps_memory = true, .spare_pages = RETRY_PAGES});
}

static KEEP bool show_exception(void)
{
    if (unspool_exception_enable(true) != 0)
        return false;
    char **lines = NULL;
    unspool_exception_raise((const void *)&lines);
    int count = unspool_exception_strings(UNSPOOL_PRINT_FOLD, &lines);
    return has_line(count, lines, 1, __func__);
}

static void an_exception_backtrace(void)
{
    fail_in_turn(
        &(struct job){.run = show_exception, .keeps_memory = true, .spare_pages = RETRY_PAGES});
}

static int report_file;
static sigjmp_buf recovery;
static bool is_installed;

static void recover(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    siglongjmp(recovery, 1);
}

static void prepare_to_crash(void)
{
    CHECK((report_file = memfd_create("report", 0)) > 0);
    live_handle(SIGILL, recover, 0);
}

static bool install(void)
{
    const unspool_crash_options options = {.size = sizeof options, .descriptor = report_file};
    return is_installed = unspool_crash_install(&options) == 0;
}

static bool has_handler(int signal)
{
    struct sigaction action;
    CHECK(sigaction(signal, NULL, &action) == 0);
    return action.sa_handler != SIG_DFL && action.sa_sigaction != recover;
}

/* Success means that every signal is hooked. Uninstalling undoes even a partial job. */
static void check_handlers(bool is_whole)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0);
    CHECK(!is_whole || !(stack.ss_flags & SS_DISABLE));
    for (size_t i = 0; is_whole && i < LENGTH(signals); i++)
        CHECK(has_handler(signals[i]));
    unspool_crash_uninstall();
    for (size_t i = 0; i < LENGTH(signals); i++)
        CHECK(!has_handler(signals[i]));
}

static void installing_the_crash_handler(void)
{
    fail_in_turn(&(struct job){prepare_to_crash, install, check_handlers, .keeps_memory = true});
}

static char own_stack[1 << 16];

static void set_own_stack(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL) == 0);
}

static bool attach_twice(void)
{
    int error = unspool_crash_attach_thread();
    return (error | unspool_crash_attach_thread()) == 0;
}

static void check_own_stack(bool is_whole)
{
    (void)is_whole;
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == own_stack);
}

static void attaching_a_thread_that_has_its_own_stack(void)
{
    fail_in_turn(&(struct job){.prepare = set_own_stack, attach_twice, check_own_stack});
}

static void prepare_and_install(void)
{
    prepare_to_crash();
    CHECK(install());
}

/* The walk ends here, since reading libc's debug file in each run would take minutes. */
static KEEP void crash_here(void)
{
    __asm__ volatile(".cfi_undefined rip; ud2");
}

/* Whatever becomes of the report, the signal must reach the earlier handler. */
static bool crash(void)
{
    if (sigsetjmp(recovery, 0) == 0)
        crash_here();
    return true;
}

/* Lines may be raw or lost, but not wrong. */
static void check_report(bool is_whole)
{
    (void)is_whole;
    char text[8192] = "";
    CHECK(pread(report_file, text, sizeof text - 1, 0) >= 0);
    CHECK(ftruncate(report_file, 0) == 0 && lseek(report_file, 0, SEEK_SET) == 0);
    const char *frame = strstr(text, "#00: ");
    if (frame && !strstr(frame, "#00: crash_here") && !strstr(frame, "#00: ???["))
        FAIL("%s", text);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void a_crash_report(void)
{
    fail_in_turn(&(struct job){prepare_and_install, crash, check_report, .keeps_memory = true,
                               .spare_pages = RETRY_PAGES});
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(generated_code),
        LIVE_CASE(writing_an_event_log),
        LIVE_CASE(reading_an_event_log),
        LIVE_CASE(the_ring),
        LIVE_CASE(an_exception_backtrace),
        LIVE_CASE(installing_the_crash_handler),
        LIVE_CASE(attaching_a_thread_that_has_its_own_stack),
        LIVE_CASE(a_crash_report),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
