/* The life of the log: its start, by call or from the environment, fork, and its end. */
#include "base/number.h"
#include "base/options.h"
#include "base/text.h"
#include "os/file.h"
#include "os/system.h"
#include "trace/log/events.h"
#include "trace/log/sink.h"
#include "trace/log/stack.h"
#include "unspool/probe.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum phase {
    PHASE_IDLE,
    PHASE_CHANGING, /* One thread is starting or stopping the log. */
    PHASE_OPEN
};

/* Defined here so that a static program with a probe also gets the constructor below. */
unsigned unspool_trace_classes_;

static _Atomic(enum phase) phase;
static bool is_forked; /* The loader's lock may be held by a thread that stayed in the parent. */

static const struct {
    char name[12];
    unsigned classes;
} class_names[] = {
    {"user", UNSPOOL_TRACE_USER},
    {"thread", UNSPOOL_TRACE_THREAD},
    {"capability", UNSPOOL_TRACE_CAPABILITY},
    {"process", UNSPOOL_TRACE_PROCESS},
    {"module", UNSPOOL_TRACE_MODULE},
    {"jit", UNSPOOL_TRACE_JIT},
    {"raise", UNSPOOL_TRACE_RAISE},
    {"cache", UNSPOOL_TRACE_CACHE},
    {"sample", UNSPOOL_TRACE_SAMPLE},
    {"all", UNSPOOL_TRACE_ALL},
    {"environment", UNSPOOL_TRACE_ENVIRONMENT},
};

static unsigned classes_named(const char *word, size_t length)
{
    for (size_t i = 0; i < sizeof class_names / sizeof *class_names; i++) {
        if (strlen(class_names[i].name) == length && !memcmp(class_names[i].name, word, length))
            return class_names[i].classes;
    }
    return 0;
}

int unspool_trace_parse_classes(const char *text, unsigned *classes, unsigned *stack_classes)
{
    static const char suffix[] = "+stack";
    unsigned on = 0;
    unsigned with_stack = 0;
    while (*text) {
        bool removes = *text == '-';
        text += removes;
        size_t length = strcspn(text, ",+");
        unsigned named = classes_named(text, length);
        text += length;
        if (!removes && strncmp(text, suffix, sizeof suffix - 1) == 0) {
            with_stack |= named;
            text += sizeof suffix - 1;
        }
        if (!named || (*text && *text++ != ','))
            return UNSPOOL_ERROR_INVALID_ARGUMENT;
        on = removes ? on & ~named : on | named;
    }
    *classes = on;
    *stack_classes = with_stack & on;
    return 0;
}

static int log_loaded_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    (void)data;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_LOAD && (info->dlpi_phdr[i].p_flags & PF_X)) {
            events_log_module(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
            break;
        }
    }
    return 0;
}

static void log_loaded_modules(void)
{
    if (unspool_trace_enabled(UNSPOOL_TRACE_MODULE) && !is_forked)
        dl_iterate_phdr(log_loaded_module, NULL);
}

static void restart_in_child(void)
{
    uint64_t mask = system_block_signals();
    is_forked = true;
    writers_after_fork();
    if (atomic_load(&phase) == PHASE_OPEN) {
        sink_after_fork();
        writers_open();
        process_log_facts(unspool_trace_classes_);
    } else {
        events_select(0, 0);
        atomic_store(&phase, PHASE_IDLE);
    }
    system_restore_signals(mask);
}

/* The path is made absolute now, because the program may change its folder before it forks. */
static int choose_pattern(const unspool_trace_options *options, char *pattern, size_t size)
{
    char folder[PATH_MAX + 1];
    struct text folder_text = text_over(folder, sizeof folder);
    int error = text_add_folder_of(&folder_text, options->path ? options->path : "");
    if (error)
        return error;
    struct text text = text_over(pattern, size);
    for (size_t i = 0; i < folder_text.length; i++) {
        bool doubles = folder[i] == '%' && !(options->flags & UNSPOOL_TRACE_JOIN);
        text_add_bytes(&text, doubles ? "%%" : &folder[i], doubles ? 2 : 1);
    }
    text_add(&text, options->path ? options->path : program_invocation_short_name);
    text_add(&text, options->path ? "" : ".eventlog");
    return text_is_truncated(&text) ? UNSPOOL_ERROR_LIMIT : 0;
}

static int open_log(const unspool_trace_options *options)
{
    static bool watches_forks;
    char pattern[PATH_MAX];
    if (!watches_forks && pthread_atfork(NULL, NULL, restart_in_child) != 0)
        return UNSPOOL_ERROR_NO_MEMORY;
    watches_forks = true;
    int error = choose_pattern(options, pattern, sizeof pattern);
    if (error || (error = writers_prepare()) || (error = stack_log_prepare()))
        return error;
    uint64_t mask = system_block_signals();
    error = sink_open(pattern, options->flags);
    system_restore_signals(mask);
    if (!error)
        writers_open();
    return error;
}

int unspool_trace_start(const unspool_trace_options *options)
{
    unspool_trace_options own;
    int error = options_copy(&own, sizeof own, options);
    if (error)
        return error;
    if ((own.flags && own.flags != UNSPOOL_TRACE_SHARE && own.flags != UNSPOOL_TRACE_JOIN) ||
        (own.path && !own.path[0]))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    enum phase idle = PHASE_IDLE;
    if (!atomic_compare_exchange_strong(&phase, &idle, PHASE_CHANGING))
        return UNSPOOL_ERROR_BUSY;
    error = open_log(&own);
    atomic_store(&phase, error ? PHASE_IDLE : PHASE_OPEN);
    if (error)
        return error;
    trace_hook_set(events_from_hook);
    unspool_trace_select(own.classes ? own.classes : UNSPOOL_TRACE_ALL, own.stack_classes);
    log_loaded_modules();
    return 0;
}

const char *unspool_trace_path(void)
{
    return sink_path();
}

int unspool_trace_select(unsigned classes, unsigned stack_classes)
{
    if (atomic_load(&phase) != PHASE_OPEN)
        return UNSPOOL_ERROR_NOT_FOUND;
    process_log_facts(classes);
    events_select(classes, stack_classes);
    return 0;
}

int unspool_trace_flush(void)
{
    return writers_flush();
}

static int close_log(void)
{
    events_select(0, 0);
    int error = writers_close();
    /* Another thread still uses the descriptor, so it must stay open. */
    if (error == UNSPOOL_ERROR_BUSY)
        return UNSPOOL_ERROR_IO;
    stack_log_discard();
    return sink_close(error == 0);
}

int unspool_trace_stop(void)
{
    /* A child of vfork shares our memory, but the log is not its to end. */
    if (atomic_load(&phase) != PHASE_OPEN || (uint32_t)system_process_id() != sink_process())
        return UNSPOOL_ERROR_NOT_FOUND;
    int error = UNSPOOL_ERROR_NOT_FOUND;
    enum phase open = PHASE_OPEN;
    uint64_t mask = system_block_signals();
    if (atomic_compare_exchange_strong(&phase, &open, PHASE_CHANGING)) {
        error = close_log();
        atomic_store(&phase, PHASE_IDLE);
    }
    system_restore_signals(mask);
    return error;
}

/* Setting the variable asks for a log, so its absence is worth a line. */
static void complain(const char *what, const char *why)
{
    char line[256];
    struct text text = text_over(line, sizeof line);
    text_add(&text, "unspool: ");
    text_add(&text, what);
    text_add(&text, why);
    text_add(&text, "\n");
    system_write(2, line, min_size(text.length, sizeof line - 1));
}

/* Under `unspool record`, the program's events go to the log that the samples do. */
static bool join_recording(void)
{
    const unspool_trace_options options = {
        .size = sizeof options,
        .path = secure_getenv("UNSPOOL_RECORD"),
        .classes = UNSPOOL_TRACE_ALL & ~(UNSPOOL_TRACE_MODULE | UNSPOOL_TRACE_PROCESS),
        .flags = UNSPOOL_TRACE_JOIN};
    return options.path && unspool_trace_start(&options) == 0;
}

/* These two run before the program's own constructors and after its destructors. */
__attribute__((constructor(101))) static void start_from_environment(void)
{
    const char *classes = secure_getenv("UNSPOOL_TRACE");
    if (join_recording() || !classes || !*classes)
        return;
    const char *path = secure_getenv("UNSPOOL_TRACE_FILE");
    unspool_trace_options options = {.size = sizeof options, .path = path && *path ? path : NULL};
    if (unspool_trace_parse_classes(classes, &options.classes, &options.stack_classes) != 0) {
        complain("UNSPOOL_TRACE names an unknown class; use all, or some of user, thread, ",
                 "capability, process, module, jit, raise, cache, sample and environment");
        return;
    }
    int error = options.classes ? unspool_trace_start(&options) : 0;
    if (error)
        complain("cannot create the event log; check UNSPOOL_TRACE_FILE: ",
                 unspool_error_text(error));
}

__attribute__((destructor(101))) static void stop_at_exit(void)
{
    log_loaded_modules();
    unspool_trace_stop();
}
