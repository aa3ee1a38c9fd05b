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
    UNSPOOL_CRASH_ALL_THREADS = 1 << 1,
    /* Write long C++ and Rust names whole. */
    UNSPOOL_CRASH_FULL_NAMES = 1 << 2,
    /* Also write an interpreter's own frames between script frames. */
    UNSPOOL_CRASH_PLUMBING = 1 << 3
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
    /* Where reports go. The default is standard error. A report waits for room in it. If
     * the descriptor has come to stand for another file, see unspool_crash_set_descriptor. */
    int descriptor;
    /* A file to append reports to instead. It is copied and made absolute now, and opened only at a
     * crash. If it is new, only its owner may read it. */
    const char *path;
    /* How long naming one frame may take before the rest are written raw. It also bounds the hook,
     * unless the report is raw, and the wait for other threads to stop. The default is 10000. */
    unsigned timeout_ms;
    unspool_crash_hook *hook;
    void *data; /* Passed to `hook` and `prepare`. */
    /* Runs in the crashed thread for each report, before any stack is walked. It must be
     * async-signal-safe. It can register a runtime's script frames, at no cost until a crash. */
    void (*prepare)(void *data);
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

/* Sends reports to the file that `descriptor` now stands for, unless the options name a path. Call
 * it after giving standard error a new file, whose number might merely have been reused for data.
 * Otherwise reports go to $TMPDIR/unspool-crash-PID.txt. Before unspool_crash_install it does
 * nothing.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_crash_set_descriptor(int descriptor);

/* Maps the files of the modules that are loaded now, so that reports have their names after a
 * chroot. It keeps no descriptor. In a program that root started, unspool_crash_install does this
 * too, unless reports are raw or address space is limited.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_crash_keep_files(void);

/* Puts back the earlier handler of each signal whose handler is still ours. Call it before this
 * library is unloaded.
 *
 * Not async-signal-safe. */
UNSPOOL_API void unspool_crash_uninstall(void);

UNSPOOL_END_DECLS

#endif
