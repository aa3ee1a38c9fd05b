/* Writes a crash report. Async-signal-safe, but for one thread at once. */
#ifndef UNSPOOL_CRASH_REPORT_H
#define UNSPOOL_CRASH_REPORT_H

#include "crash/output.h"
#include "crash/rescue.h"
#include "os/helper_process.h"
#include "print/print.h"
#include "remote/threads.h"
#include "unspool/crash.h"

#include <limits.h>
#include <signal.h>

enum {
    REPORT_BALLAST_SIZE = 2 << 20
};

/* All that a report needs, set aside at installation, so that a crash takes little stack and can
 * do without more memory. */
struct crash_report {
    unspool_crash_options options; /* With the defaults filled in. */
    char path[PATH_MAX];
    struct crash_output output;
    struct crash_rescue rescue;
    char *helper_stack;
    bool is_emulated;
    /* Address space that a crash gives back first. Even raw frames need some, for their modules'
     * paths, and running out of it is a common way to crash. */
    void *ballast;

    const siginfo_t *info;
    void *context;
    uint64_t catchable; /* As for crash_guard_run. */
    bool can_check_output;
    int process;
    unspool_thread crashed;
    struct fold stack;
    struct unspool_threads others; /* The `findings` of each are a struct fold. */
    int others_error;

    /* A report is a series of items. Each attempt goes on from the first that was not written. */
    size_t items_written;
    size_t items_seen;
    bool isolated;
    bool named;
    bool timed;
    int descriptor;
    struct printer printer;
};

/* Call it with every signal blocked. `catchable` has the signals that come to our handler. It may
 * change errno. */
void crash_report_write(struct crash_report *report, const siginfo_t *info, void *context,
                        uint64_t catchable);

#endif
