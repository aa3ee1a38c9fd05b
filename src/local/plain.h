/* The fast part of a backtrace: frames with plain rules, which take only the pc, sp and fp. */
#ifndef UNSPOOL_LOCAL_PLAIN_H
#define UNSPOOL_LOCAL_PLAIN_H

#include "local/frame.h"
#include "walk/guard.h"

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

struct plain_walk {
    struct plain_frame frame; /* Not yet stored. */
    struct output output;
    struct stack_bounds bounds; /* Empty, or what an earlier part of the walk has found. */
    struct checked_modules checked;
    enum module_use use;
};

enum {
    PLAIN_NEEDS_CURSOR = 1
};

/* Stores frames until the outermost (0), a full output (UNSPOOL_ERROR_TRUNCATED), or one that it
 * cannot step (PLAIN_NEEDS_CURSOR), which it leaves in `frame`. */
int plain_run(struct plain_walk *walk);

#endif
