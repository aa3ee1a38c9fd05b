/* Crash reports: when a fatal signal arrives, say what happened and where, and then let it take the
 * course that it would have taken. */
#ifndef UNSPOOL_CRASH_H
#define UNSPOOL_CRASH_H

#include "base.h"
#include "symbol.h"

UNSPOOL_BEGIN_DECLS

#define UNSPOOL_CRASH_THREADS_MAX 1024 /* Other threads shown in one report. */
#define UNSPOOL_CRASH_STACKS_MAX 32768 /* Live threads given an alternate stack. */

/* Flags for unspool_crash_options. */
enum {
    /* Write raw frames, for `unspool fix`. The handler then opens no debug file and starts no
     * helper process, which suits a sandbox. */
    UNSPOOL_CRASH_RAW = 1 << 0,
    /* Also show the stacks of the other threads. */
    UNSPOOL_CRASH_ALL_THREADS = 1 << 1
};

/* Adds the program's own lines after the crashed thread's stack. `symbolizer` is NULL if frames
 * are being written raw. It must be async-signal-safe. Unless the report is raw it runs in a helper
 * process, which shares the crashed thread's memory and thread-local variables but not its other
 * descriptors. If it faults or hangs there, it is tried once more and then passed over. */
typedef void unspool_crash_hook(void *data, int descriptor, unspool_symbolizer *symbolizer);

/* Zero is the default for every member. */
typedef struct unspool_crash_options {
    size_t size;
    unsigned flags;
    /* Where reports go. The default is standard error. A report waits for room in it. */
    int descriptor;
    /* A file to append reports to instead. It is copied and made absolute now, and opened only at a
     * crash. */
    const char *path;
    /* How long naming one frame may take before the rest are written raw. It also bounds the hook,
     * unless the report is raw. Other threads have a second to answer, or this long if it is more
     * and they lack a CPU. The default is 10000. */
    unsigned timeout_ms;
    unspool_crash_hook *hook;
    void *data; /* Passed to `hook`. */
} unspool_crash_options;

/* Installs the handler for SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP and SIGSYS, except
 * those that are ignored, and attaches this thread. After a report the signal goes to the handler
 * that it had before, or has its default effect. `options` may be NULL. A second call
 * replaces the options.
 *
 * Returns 0, or a negative unspool_error. After an error some of the signals may have the handler.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_crash_install(const unspool_crash_options *options);

/* Gives this thread an alternate signal stack, unless it has one. Every thread's crashes are
 * reported, but the overflow of its stack only after this call. Nothing needs undoing: the stack
 * goes to another thread once this one has died.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_crash_attach_thread(void);

/* Puts back the earlier handler of each signal whose handler is still ours. Call it before this
 * library is unloaded.
 *
 * Not async-signal-safe. */
UNSPOOL_API void unspool_crash_uninstall(void);

UNSPOOL_END_DECLS

#endif
