/* Puts a fatal signal into words. Async-signal-safe. */
#ifndef UNSPOOL_CRASH_CAUSE_H
#define UNSPOOL_CRASH_CAUSE_H

#include "base/text.h"

#include <signal.h>

enum {
    CRASH_SIGNALS = 7
};

struct crash_signal {
    int number;
    const char *name;
    const char *causes[11]; /* By si_code. */
};

/* The signals that are reported, those least used by programs first. */
extern const struct crash_signal crash_signals[CRASH_SIGNALS];

/* Adds words such as "SIGSEGV (address not mapped) at 0x10". `sp` is the thread's stack pointer. */
void text_add_crash_cause(struct text *text, const siginfo_t *info, uint64_t sp);

#endif
