/* This thread's ring of last calls, for those that show it. Async-signal-safe. */
#ifndef UNSPOOL_TRACE_RING_H
#define UNSPOOL_TRACE_RING_H

#include "unspool/ring.h"

/* What the ring held at one moment, so that calls noted while it is shown do not shift it. */
struct ring_view {
    const struct unspool_ring_ *ring;
    size_t end;
    size_t count;
    int error; /* Why this thread was refused a ring, or 0. */
};

struct ring_view ring_view_take(void);

/* Returns the call that came `age` calls before the newest. `age` is under the view's count. */
unspool_call ring_view_call(const struct ring_view *view, size_t age);

/* A printer_job that hands over a line for each call, newest first. */
struct printer;
void ring_print(struct printer *printer, void *unused);

#endif
