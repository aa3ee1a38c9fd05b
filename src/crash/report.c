/* Lays out a crash report, and falls back step by step until all of it is written. */
#include "crash/report.h"

#include "crash/cause.h"
#include "crash/guard.h"
#include "os/file.h"
#include "os/system.h"
#include "print/source_lines.h"
#include "remote/own/own_threads.h"
#include "trace/exception.h"
#include "trace/ring.h"
#include "unspool/trace.h"

#include <fcntl.h>
#include <sys/prctl.h>

/* Starts the next item, which shows that the one before is complete. Returns false for an item that
 * an earlier attempt wrote. */
static bool item_begin(struct crash_report *report)
{
    if (report->items_seen++ < report->items_written)
        return false;
    report->items_written = report->items_seen - 1;
    return true;
}

static void limit_time(const struct crash_report *report, bool limited)
{
    if (report->isolated)
        helper_process_limit_time(limited ? report->options.timeout_ms : 0);
}

/* Only naming and the hook can hang. To time all else would let a busy machine lose raw frames. */
static void set_timed(struct crash_report *report, bool timed)
{
    report->timed = timed;
    limit_time(report, timed);
}

/* A slow reader is no hang, so the clock stops for each write and then starts afresh. */
static int write_line(void *data, const char *line)
{
    struct crash_report *report = data;
    limit_time(report, false);
    int error = line_write(&report->descriptor, line);
    limit_time(report, report->timed);
    return error;
}

static void add_thread(struct text *line, const unspool_thread *thread)
{
    text_add(line, "thread ");
    text_add_decimal(line, (uint64_t)thread->tid, 0);
    text_add(line, " \"");
    text_add_escaped(line, thread->name);
    text_add(line, "\"");
}

/* It needs neither memory nor a walk, so that it is written whatever goes wrong with those. */
static void write_headline(struct crash_report *report, uint64_t sp)
{
    struct text line = text_over(report->printer.short_line, sizeof report->printer.short_line);
    text_add(&line, "unspool: ");
    text_add_crash_cause(&line, report->info, sp);
    text_add(&line, " in ");
    add_thread(&line, &report->crashed);
    text_add(&line, " of process ");
    text_add_decimal(&line, (uint64_t)report->process, 0);
    line_write(&report->descriptor, line.bytes);
}

/* Says what a runtime knows of a thread, such as its name in the script, if it knows anything. */
static void write_script_thread(struct crash_report *report, const unspool_thread *thread)
{
    unspool_script_thread script;
    if (!item_begin(report))
        return;
    unspool_script_describe_thread(report->printer.space, thread->tid, &script);
    if (script.name[0] || script.status[0]) {
        struct text line = printer_begin(&report->printer);
        text_add(&line, "script thread");
        text_add_script_thread(&line, &script);
        printer_end(&report->printer, &line);
    }
    printer_note(&report->printer, script.note);
}

static void write_stack(struct crash_report *report, const struct fold *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (item_begin(report))
            fold_print_frame(stack, i, &report->printer);
    }
}

static size_t count_shown_threads(const struct crash_report *report)
{
    return min_size(report->others.list.count, UNSPOOL_CRASH_THREADS_MAX);
}

static void write_modules(struct crash_report *report)
{
    fold_print_modules(&report->stack, &report->printer);
    for (size_t i = 0; i < count_shown_threads(report); i++) {
        const struct thread *thread = thread_at(&report->others.list, i);
        if (!thread->description.error)
            fold_print_modules(thread->findings, &report->printer);
    }
}

static const char *explain_missing_stack(int error)
{
    if (error == OWN_THREAD_UNSEEN)
        return UNSEEN_THREAD_TEXT;
    return error == UNSPOOL_ERROR_BUSY ? "it did not stop in time" : unspool_error_text(error);
}

static void write_other_thread(struct crash_report *report, const struct thread *thread)
{
    const unspool_thread *description = &thread->description;
    if (item_begin(report)) {
        struct text line = printer_begin(&report->printer);
        add_thread(&line, description);
        text_add(&line, description->partial ? PARTIAL_THREAD_LABEL : "");
        text_add(&line, description->error ? " did not answer: " : ":");
        text_add(&line, description->error ? explain_missing_stack(description->error) : "");
        printer_end(&report->printer, &line);
    }
    write_script_thread(report, description);
    if (!description->error)
        write_stack(report, thread->findings);
}

static void write_other_threads(struct crash_report *report)
{
    const size_t shown = count_shown_threads(report);
    for (size_t i = 0; i < shown; i++)
        write_other_thread(report, thread_at(&report->others.list, i));
    if ((report->others.list.count == shown && !report->others_error) || !item_begin(report))
        return;
    struct text line = printer_begin(&report->printer);
    if (report->others_error) {
        text_add(&line, "... the other threads cannot all be listed: ");
        text_add(&line, unspool_error_text(report->others_error));
    } else {
        text_add(&line, "... ");
        text_add_decimal(&line, report->others.list.count - shown, 0);
        text_add(&line, " more threads are left out");
    }
    printer_end(&report->printer, &line);
}

static void write_items(struct crash_report *report)
{
    struct printer *printer = &report->printer;
    report->items_seen = 0;
    set_timed(report, false);
    if (item_begin(report))
        write_modules(report);
    set_timed(report, report->named);
    write_script_thread(report, &report->crashed);
    write_stack(report, &report->stack);
    if (item_begin(report) && report->named && file_is_terminal(report->descriptor))
        printer_source_lines(printer, &report->stack);
    if (item_begin(report) && report->options.hook) {
        set_timed(report, true);
        report->options.hook(report->options.data, report->descriptor, printer->symbolizer);
        set_timed(report, report->named);
    }
    if (item_begin(report))
        raise_print(printer, "this thread's last exception:");
    if (item_begin(report) && ring_view_take().count > 0) {
        printer_say(printer, "this thread's last calls, newest first:");
        ring_print(printer, NULL);
    }
    write_other_threads(report);
    set_timed(report, false);
    if (item_begin(report) && !report->named && !(report->options.flags & UNSPOOL_CRASH_RAW))
        printer_say(printer, "unspool: naming failed; pipe this report through `unspool fix`");
}

/* A failed write leaves one of these pending, which would kill the process before an earlier
 * handler could run. */
static void discard_write_signals(void)
{
    const uint64_t signals = UINT64_C(1) << (SIGPIPE - 1) | UINT64_C(1) << (SIGXFSZ - 1);
    const long no_wait[2] = {0};
    system_call(SYS_rt_sigtimedwait, &signals, NULL, no_wait, sizeof signals);
}

static void try_checking_output(void *data)
{
    struct crash_report *report = data;
    crash_output_check(&report->output);
}

/* Sets the descriptor to write to, which is negative if there is none. Returns one to close, or a
 * negative number. A helper has its own descriptors, so there the check cannot go stale. */
static int open_output(struct crash_report *report)
{
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_NONBLOCK;
    int file = report->path[0] ? system_open(report->path, flags, OWNER_ONLY_MODE) : -1;
    report->descriptor = file;
    if (file >= 0)
        return file;
    const enum crash_output_state state =
        report->can_check_output ? crash_output_check(&report->output) : CRASH_OUTPUT_USABLE;
    if (state == CRASH_OUTPUT_DOUBTFUL)
        file = crash_rescue_open(&report->rescue, report->process);
    report->descriptor = state == CRASH_OUTPUT_USABLE ? report->output.descriptor : file;
    return file;
}

static void close_output(int file)
{
    discard_write_signals();
    if (file >= 0)
        system_close(file);
}

static void announce(void *data)
{
    struct crash_report *report = data;
    unspool_cursor cursor;
    unspool_cursor_init_context(&cursor, report->context, 0);
    int file = open_output(report);
    write_headline(report, unspool_cursor_sp(&cursor));
    close_output(file);
}

/* One thread's walk. If it faults or hangs, it is made again without the callbacks for script
 * frames. If that fails too, the frames up to the fault remain. */
struct guarded_walk {
    struct crash_report *report;
    struct thread *thread; /* NULL for the one that crashed. */
    bool is_native_only;
};

static void walk_thread(void *data)
{
    const struct guarded_walk *walk = data;
    struct crash_report *report = walk->report;
    struct fold *stack = walk->thread ? walk->thread->findings : &report->stack;
    fold_clear(stack);
    stack->stop = UNSPOOL_ERROR_UNREADABLE;
    unspool_cursor cursor;
    if (walk->thread)
        thread_state_start(&walk->thread->state, unspool_space_local(), &cursor);
    else
        unspool_cursor_init_context(&cursor, report->context, 0);
    limit_time(report, true);
    if (!walk->is_native_only) {
        fold_walk(stack, &cursor,
                  walk->thread ? walk->thread->description.tid : report->crashed.tid,
                  report->options.flags & UNSPOOL_CRASH_PLUMBING);
        return;
    }
    int stop;
    do {
        unspool_frame frame;
        unspool_cursor_frame(&cursor, &frame);
        fold_add(stack, &frame);
    } while ((stop = unspool_step(&cursor)) > 0);
    stack->stop = stop;
}

static int visit_other_thread(void *data, struct unspool_threads *threads, struct thread *thread)
{
    struct guarded_walk walk = {data, thread, false};
    if (!thread->findings)
        thread->findings = arena_allocate(&threads->arena, sizeof(struct fold));
    if (!thread->findings)
        return UNSPOOL_ERROR_NO_MEMORY;
    walk.is_native_only = !crash_guard_run(walk.report->catchable, walk_thread, &walk);
    if (walk.is_native_only)
        crash_guard_run(walk.report->catchable, walk_thread, &walk);
    return 0;
}

/* The process is about to die, so a wait that fails matters less than a register that is missing.
 */
static void walk_other_threads(struct crash_report *report, bool may_use_helper)
{
    const struct own_threads_job job = {
        .threads = &report->others,
        .options.timeout_ms = report->options.timeout_ms,
        .options.flags =
            UNSPOOL_THREADS_MAY_INTERRUPT | (may_use_helper ? 0U : UNSPOOL_THREADS_NO_HELPER),
        .visit = visit_other_thread,
        .data = report,
    };
    report->others.space = unspool_space_local();
    report->others_error = own_threads_visit(&job);
}

static void write_body(void *data)
{
    struct crash_report *report = data;
    int file = open_output(report);
    if (report->descriptor < 0)
        return;
    report->named &= report->isolated;
    unsigned flags = PRINTER_ISOLATED | UNSPOOL_PRINT_FOLD;
    flags |= report->named ? 0U : UNSPOOL_PRINT_RAW;
    flags |= report->options.flags & UNSPOOL_CRASH_FULL_NAMES ? UNSPOOL_PRINT_FULL_NAMES : 0U;
    flags |= report->options.flags & UNSPOOL_CRASH_PLUMBING ? UNSPOOL_PRINT_PLUMBING : 0U;
    printer_open(&report->printer, unspool_space_local(), NULL, flags, write_line, report);
    write_items(report);
    printer_close(&report->printer);
    close_output(file);
}

/* Runs one stage of the report where a fault cannot end the rest: in a helper if one may and can be
 * had, and otherwise here. Returns false if it did not finish. */
static bool run_stage(struct crash_report *report, void (*stage)(void *), void *data,
                      bool may_use_helper)
{
    const struct helper_process helper = {report->helper_stack, report->output.descriptor};
    report->isolated = true;
    enum helper_outcome outcome =
        may_use_helper ? helper_process_run(&helper, stage, data) : HELPER_UNSTARTED;
    report->isolated = false;
    if (outcome == HELPER_UNSTARTED)
        return crash_guard_run(report->catchable, stage, data);
    return outcome == HELPER_FINISHED;
}

static void walk_crashed_thread(struct crash_report *report, bool may_use_helper)
{
    struct guarded_walk walk = {report, NULL, false};
    walk.is_native_only = !run_stage(report, walk_thread, &walk, may_use_helper);
    if (walk.is_native_only)
        run_stage(report, walk_thread, &walk, may_use_helper);
}

/* Tries with names, then raw, and then passes over each item that fails even raw. The last attempt
 * is made here, in case it is the helper that cannot work. */
static void attempt_body(struct crash_report *report, bool may_use_helper)
{
    enum {
        MAX_ATTEMPTS = 5
    };
    report->items_written = 0;
    for (unsigned attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
        report->named = attempt == 1;
        report->items_seen = 0;
        if (run_stage(report, write_body, report, may_use_helper && attempt < MAX_ATTEMPTS))
            return;
        if (!report->named && report->items_seen > report->items_written)
            report->items_written++;
    }
}

void crash_report_write(struct crash_report *report, const siginfo_t *info, void *context,
                        uint64_t catchable)
{
    /* A filter that has refused one system call might kill us for starting a helper. */
    bool may_use_helper = !(report->options.flags & UNSPOOL_CRASH_RAW) &&
                          !(info->si_signo == SIGSYS && info->si_code > 0);
    if (report->ballast)
        pages_unmap(report->ballast, REPORT_BALLAST_SIZE);
    report->ballast = NULL;
    report->info = info;
    report->context = context;
    report->catchable = catchable;
    report->process = system_process_id();
    report->crashed = (unspool_thread){.tid = system_thread_id()};
    system_call(SYS_prctl, PR_GET_NAME, report->crashed.name);
    report->can_check_output = crash_guard_run(catchable, try_checking_output, report);
    if (!run_stage(report, announce, report, may_use_helper) && may_use_helper) {
        may_use_helper = false; /* Even so little is too much for a helper. */
        run_stage(report, announce, report, may_use_helper);
    }
    if (report->options.prepare)
        crash_guard_run(catchable, report->options.prepare, report->options.data);
    /* An emulator's helper would keep the frames to itself. */
    walk_crashed_thread(report, may_use_helper && !report->is_emulated);
    if (report->options.flags & UNSPOOL_CRASH_ALL_THREADS)
        walk_other_threads(report, may_use_helper);

    attempt_body(report, may_use_helper);
    arena_release(&report->others.arena);
    report->others = (struct unspool_threads){0};
    report->others_error = 0;
    unspool_trace_flush();
}
