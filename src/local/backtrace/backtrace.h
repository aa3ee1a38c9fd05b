/* What backtraces from the running frame and from a context share. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_BACKTRACE_H
#define UNSPOOL_LOCAL_BACKTRACE_BACKTRACE_H

#include "local/backtrace/fast_loop.h"
#include "unspool/backtrace.h"
#include "walk/cursor.h"

/* All that it takes to start a backtrace again. */
struct walk_start {
    void (*start_cursor)(unspool_cursor *cursor, const void *origin);
    const void *origin;
    size_t skip;
    bool is_under_way; /* The fast loop has stored the first frames. */
};

/* Goes on from where the fast loop has got to, if it has begun. If a frame turns out to need a
 * register that the loop dropped, it starts again with the cursor alone. */
int backtrace_with_cursor(const struct walk_start *start, struct fast_walk *walk);

static ALWAYS_INLINE size_t output_finish(const struct output *output, int result, int *stop)
{
    if (stop)
        *stop = result;
    return output->is_skipping ? 0 : (size_t)(output->next - output->pcs);
}

#endif
