/* Grace periods: shared data outlives its last reader, and no reader ever waits.
 *
 * A reader enters, loads a pointer (seq_cst), uses the data and leaves. A writer unpublishes the
 * pointer (seq_cst), calls grace_wait, and may then free the data. */
#ifndef UNSPOOL_BASE_GRACE_H
#define UNSPOOL_BASE_GRACE_H

#include "base/compiler.h"

#include <stdatomic.h>

enum {
    GRACE_STRIPES = 16
};

/* Readers spread over stripes to spare one another's cache lines. They join the count that `phase`
 * names, so that the other one drains even under constant load. A zeroed struct is ready. */
struct grace {
    struct {
        _Alignas(CACHE_LINE_SIZE) atomic_uint readers[2];
    } stripes[GRACE_STRIPES];
    atomic_uint phase;
};

/* Returns the pin to give to grace_leave. Both are async-signal-safe, and they nest. */
atomic_uint *grace_enter(struct grace *grace);
void grace_leave(atomic_uint *pin);

/* Returns once every reader that had entered has left. The caller must hold no pin. */
void grace_wait(struct grace *grace);

/* Forgets all readers. For the child of a fork, which does not have their threads. */
void grace_reset(struct grace *grace);

#endif
