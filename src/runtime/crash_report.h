/* Writes a crash report. Async-signal-safe, but for one thread at once. */
#ifndef UNSPOOL_RUNTIME_CRASH_REPORT_H
#define UNSPOOL_RUNTIME_CRASH_REPORT_H

#include "runtime/roll_call.h"

#include <limits.h>

enum {
    REPORT_MODULES_MAX = 128, /* Modules whose build IDs are listed. */
    REPORT_BALLAST_SIZE = 2 << 20
};

/* All that a report needs, set aside at installation, so that a crash takes little stack and can
 * do without more memory. */
struct crash_report {
    unspool_crash_options options; /* With the defaults filled in. */
    char path[PATH_MAX];
    struct isolation isolation;
    /* Address space that a crash gives back first. Even raw frames need some, for their modules'
     * paths, and running out of it is a common way to crash. */
    void *ballast;
    struct roll_call *others; /* NULL unless they are shown. */

    const siginfo_t *info;
    int process;
    struct thread_record crashed;

    /* A report is a series of items. Each attempt goes on from the first that was not written. */
    size_t items_written;
    size_t items_seen;
    bool isolated;
    bool named;
    bool timed;
    int descriptor;
    struct printer printer;
    size_t module_count;
    uint64_t modules[REPORT_MODULES_MAX];
};

/* Call it with every signal blocked. `roll_signal` is the signal that reaches our handler in the
 * other threads. It may change errno. */
void crash_report_write(struct crash_report *report, const siginfo_t *info, void *context,
                        int roll_signal);

#endif
