/* The file that takes a report whose descriptor may now hold the program's data.
 * Async-signal-safe. */
#ifndef UNSPOOL_CRASH_RESCUE_H
#define UNSPOOL_CRASH_RESCUE_H

#include "base/arena.h"

#include <limits.h>

struct crash_rescue {
    const char *folder;
    struct arena arena;
    char path[PATH_MAX]; /* It is here to spare the signal stack. */
};

/* Chooses the folder. */
void crash_rescue_prepare(struct crash_rescue *rescue);

/* Opens the file for appending. Returns a descriptor or a negative number. */
int crash_rescue_open(struct crash_rescue *rescue, int process);

#endif
