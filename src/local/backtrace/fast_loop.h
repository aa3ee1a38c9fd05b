/* The fast part of a backtrace: frames with plain rules, which take only the pc, sp and fp. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_FAST_LOOP_H
#define UNSPOOL_LOCAL_BACKTRACE_FAST_LOOP_H

#include "local/backtrace/frame.h"
#include "local/local.h"

/* Where the pcs go. Those to be skipped are stored too, and then overwritten. */
struct output {
    void **next;
    void **end;
    void **pcs;
    size_t capacity;
    size_t skip; /* Still to skip after `end`. */
    bool is_skipping;
    void *spare; /* Room for one, if the caller gave none. */
};

static inline void output_advance(struct output *output)
{
    output->is_skipping = output->skip > 0;
    size_t room = output->capacity;
    output->next = output->pcs;
    if (output->is_skipping) {
        output->next = room ? output->pcs : &output->spare;
        room = min_size(room ? room : 1, output->skip);
        output->skip -= room;
    }
    output->end = output->next + room;
}

static inline void output_start(struct output *output, void **pcs, size_t capacity, size_t skip)
{
    output->pcs = pcs;
    output->capacity = capacity;
    output->skip = skip;
    output_advance(output);
}

/* Returns false if the output is full. */
static inline bool output_make_room(struct output *output)
{
    while (output->next == output->end) {
        if (!output->is_skipping)
            return false;
        output_advance(output);
    }
    return true;
}

struct fast_walk {
    struct plain_frame frame; /* Not yet stored. */
    struct output output;
    struct stack_bounds bounds; /* They hold the frame's sp. */
    bool is_live;               /* As in struct memory. */
    bool has_changed_stack;
    bool is_under_cursor; /* The two together leave too little stack for any but the usual miss. */
    const void *sought_context; /* Unless NULL, the walk stops at the signal frame that has it. */
    struct checked_modules checked;
};

static ALWAYS_INLINE bool may_fall_back(unsigned fallback)
{
    return atomic_load_explicit(&local_space_storage.fallbacks, memory_order_relaxed) & fallback;
}

/* Widens the bounds of a walk that is no longer live to a slot above them, if the kernel vouches
 * for that now. */
bool fast_walk_widen(struct fast_walk *walk, uintptr_t slot);

enum {
    FAST_LOOP_NEEDS_CURSOR = 1,
    FAST_LOOP_FOUND_CONTEXT
};

/* Stores frames until the outermost (0), a full output (UNSPOOL_ERROR_TRUNCATED), or one that it
 * cannot or must not step (FAST_LOOP_*), which it leaves in `frame`. */
int fast_loop_run(struct fast_walk *walk);

/* As fast_loop_run, for a few frames that are not to displace the memo's. */
int fast_loop_run_without_memo(struct fast_walk *walk);

/* The second is an entry stub, which calls the first with its caller's registers. */
int local_seek_context(struct fast_walk *walk, const struct capture *capture);
int local_seek_context_from_here(struct fast_walk *walk);

#endif
