/* Lays out a crash report, and falls back step by step until all of it is written. */
#include "runtime/crash_report.h"

#include "base/system.h"
#include "runtime/crash_cause.h"
#include "runtime/raise.h"
#include "trace/ring.h"
#include "unspool/trace.h"

#include <fcntl.h>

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
        isolate_limit_time(limited ? report->options.timeout_ms : 0);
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

static void add_thread(struct text *line, const struct thread_record *thread)
{
    text_add(line, "thread ");
    text_add_decimal(line, (uint64_t)thread->id, 0);
    if (thread->answer == THREAD_ANSWERED) {
        text_add(line, " \"");
        text_add_escaped(line, thread->name);
        text_add(line, "\"");
    }
}

static void write_headline(struct crash_report *report)
{
    struct text line = printer_begin(&report->printer);
    text_add(&line, "unspool: ");
    text_add_crash_cause(&line, report->info, report->crashed.sp);
    text_add(&line, " in ");
    add_thread(&line, &report->crashed);
    text_add(&line, " of process ");
    text_add_decimal(&line, (uint64_t)report->process, 0);
    printer_end(&report->printer, &line);
}

static bool module_is_new(struct crash_report *report, const unspool_module *module)
{
    for (size_t i = 0; i < report->module_count; i++) {
        if (report->modules[i] == module->start)
            return false;
    }
    if (report->module_count == REPORT_MODULES_MAX)
        return false;
    report->modules[report->module_count++] = module->start;
    return true;
}

/* With these lines, `unspool fix` finds the right debug file after the module has been replaced. */
static void write_modules(struct crash_report *report, const struct thread_record *thread)
{
    for (size_t i = 0; thread->answer == THREAD_ANSWERED && i < thread->stack.count; i++) {
        unspool_module module;
        uint64_t address = thread->stack.frames[i].address;
        if (unspool_space_module(report->printer.space, address, &module) != 0 ||
            module.build_id_size == 0 || !module_is_new(report, &module))
            continue;
        struct text line = printer_begin(&report->printer);
        text_add(&line, "module ");
        text_add_escaped(&line, module.path);
        text_add(&line, " (BuildId: ");
        for (size_t byte = 0; byte < module.build_id_size; byte++)
            text_add_hex(&line, module.build_id[byte], 2);
        text_add(&line, ")");
        printer_end(&report->printer, &line);
    }
}

static void write_stack(struct crash_report *report, const struct digest *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (item_begin(report))
            digest_print_frame(stack, i, &report->printer);
    }
}

static void write_other_threads(struct crash_report *report, const struct roll_call *others)
{
    for (size_t i = 0; i < others->count; i++) {
        const struct thread_record *thread = &others->threads[i];
        bool answered = thread->answer == THREAD_ANSWERED;
        if (item_begin(report)) {
            struct text line = printer_begin(&report->printer);
            add_thread(&line, thread);
            text_add(&line, answered ? ":" : " did not answer: it blocks signals, or has exited");
            printer_end(&report->printer, &line);
        }
        if (answered)
            write_stack(report, &thread->stack);
    }
    if (others->listed > others->count && item_begin(report)) {
        struct text line = printer_begin(&report->printer);
        text_add(&line, "... ");
        text_add_decimal(&line, others->listed - others->count, 0);
        text_add(&line, " more threads are left out");
        printer_end(&report->printer, &line);
    }
}

static void write_items(struct crash_report *report)
{
    struct printer *printer = &report->printer;
    report->items_seen = 0;
    set_timed(report, false);
    if (item_begin(report))
        write_headline(report);
    if (item_begin(report)) {
        write_modules(report, &report->crashed);
        for (size_t i = 0; report->others && i < report->others->count; i++)
            write_modules(report, &report->others->threads[i]);
    }
    set_timed(report, report->named);
    write_stack(report, &report->crashed.stack);
    if (item_begin(report) && report->options.hook) {
        set_timed(report, true);
        report->options.hook(report->options.data, report->descriptor, printer->symbolizer);
        set_timed(report, report->named);
    }
    if (item_begin(report))
        raise_print(printer, "this thread's last exception:", UNSPOOL_PRINT_FOLD);
    if (item_begin(report) && ring_view_take().count > 0) {
        printer_say(printer, "this thread's last calls, newest first:");
        ring_print(printer, NULL);
    }
    if (report->others)
        write_other_threads(report, report->others);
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

static void attempt(void *data)
{
    struct crash_report *report = data;
    int file = -1;
    if (report->path[0])
        file =
            system_open(report->path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_NONBLOCK, 0666);
    report->descriptor = file >= 0 ? file : report->options.descriptor;
    printer_open(&report->printer, unspool_space_local(), NULL,
                 report->named ? 0 : UNSPOOL_PRINT_RAW, write_line, report);
    write_items(report);
    if (printer_close(&report->printer) != 0)
        discard_write_signals();
    if (file >= 0)
        system_close(file);
}

/* Tries with names, then raw, and then passes over each item that fails even raw. Returns false if
 * the rest must be written here, because no helper can be had or none gets anywhere. */
static bool attempt_in_helpers(struct crash_report *report)
{
    enum {
        MAX_ATTEMPTS = 4
    };
    report->isolated = true;
    for (unsigned attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
        report->named = attempts == 0;
        report->items_seen = 0;
        enum isolated_outcome outcome = isolate_run(&report->isolation, attempt, report);
        if (outcome != ISOLATED_FAILED)
            return outcome == ISOLATED_FINISHED;
        if (!report->named && report->items_seen > report->items_written)
            report->items_written++;
    }
    return false;
}

void crash_report_write(struct crash_report *report, const siginfo_t *info, void *context,
                        int roll_signal)
{
    /* A filter that has refused one system call might kill us for starting a helper. */
    bool raw = (report->options.flags & UNSPOOL_CRASH_RAW) ||
               (info->si_signo == SIGSYS && info->si_code > 0);
    if (report->ballast)
        pages_unmap(report->ballast, REPORT_BALLAST_SIZE);
    report->ballast = NULL;
    report->info = info;
    report->process = system_process_id();
    report->crashed.id = system_thread_id();
    report->items_written = 0;
    report->module_count = 0;
    thread_record_fill(&report->crashed, context);
    if (report->others)
        roll_call_take(report->others, roll_signal, report->options.timeout_ms,
                       raw ? NULL : &report->isolation);
    if (raw || !attempt_in_helpers(report)) {
        report->isolated = false;
        report->named = false;
        attempt(report);
    }
    unspool_trace_flush();
}
