/* The inner loop of a backtrace, which takes the steps whose rules are cached and plain. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_USUAL_STEPS_H
#define UNSPOOL_LOCAL_BACKTRACE_USUAL_STEPS_H

#include "local/backtrace/fast_loop.h"
#include "local/backtrace/memo.h"

/* What it takes to work out steps. */
struct run {
    struct fast_walk *walk;
    struct memo *memo;
    struct stack_record *record; /* The stack's, unless it is the thread's own. */
    struct lease_token token;    /* For the memo. */
    uintptr_t seam_sp;           /* Unless 0, the memo is left alone until the walk gets there. */
    struct cache_table table;    /* It has no sets until the first step. */
    size_t good_steps;           /* How many came before a false landing. */
    uint16_t probed;             /* For rule_compute. */
};

static inline enum module_use use_of(const struct fast_walk *walk)
{
    return walk->is_live ? USE_LIVE_FRAME : USE_FRAME;
}

static inline bool is_drafting(const struct run *run)
{
    return run->memo && run->seam_sp == 0;
}

/* Why the inner loop stopped. */
enum pause {
    PAUSE_FULL,
    PAUSE_UNUSUAL,
    PAUSE_KNOWN_FRAME,
    PAUSE_FALSE_LANDING /* It has left the walk where it was. */
};

/* Each takes up to `count` steps, for which the output has room. The first drafts them, and pauses
 * at a frame that the memo has. The second pauses at the seam, if the run has one. */
enum pause take_steps_with_memo(struct run *run, size_t count);
enum pause take_steps_without_memo(struct run *run, size_t count);

/* After a false landing, goes as far as the frame whose inferred rule has led astray. */
enum pause retake_good_steps(struct run *run);

#endif
