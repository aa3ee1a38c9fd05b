/* Grace periods: shared data outlives its last reader, and no reader ever waits.
 *
 * A reader enters, loads a pointer (seq_cst), uses the data and leaves. A writer unpublishes the
 * pointer (seq_cst), calls grace_period_wait, and may then free the data. */
#ifndef UNSPOOL_OS_SYNC_GRACE_PERIOD_H
#define UNSPOOL_OS_SYNC_GRACE_PERIOD_H

#include "base/compiler.h"

#include <stdatomic.h>

enum {
    GRACE_STRIPES = 16
};

/* Readers spread over stripes to spare one another's cache lines. They join the count that `phase`
 * names, so that the other one drains even under constant load. A zeroed struct is ready. */
struct grace_period {
    struct {
        _Alignas(CACHE_LINE_SIZE) atomic_uint readers[2];
    } stripes[GRACE_STRIPES];
    atomic_uint phase;
};

/* Returns the pin to give to grace_period_leave. Both are async-signal-safe, and they nest. */
atomic_uint *grace_period_enter(struct grace_period *grace);
void grace_period_leave(atomic_uint *pin);

/* Returns once every reader that had entered has left. The caller must hold no pin. */
void grace_period_wait(struct grace_period *grace);

/* Forgets all readers. For the child of a fork, which does not have their threads. */
void grace_period_reset(struct grace_period *grace);

#endif
