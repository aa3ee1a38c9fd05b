/* The one form in which a frame, native or not, is kept for later. */
#ifndef UNSPOOL_PRINT_STORED_FRAME_H
#define UNSPOOL_PRINT_STORED_FRAME_H

#include "unspool/cursor.h"

#include <string.h>

enum {
    STORED_INTERRUPTED = 1 << 0,
    STORED_DOUBTFUL = 1 << 1,
    STORED_PLUMBING = 1 << 2
};

/* All of an unspool_frame but its stack pointer, so that two calls from one place are equal. */
struct stored_frame {
    uint64_t place; /* The lookup address, or a script frame's token. */
    uint32_t script;
    uint8_t method;
    uint8_t fallback;
    uint8_t flags;
    uint8_t pc_distance; /* From the lookup address up to the pc. */
};

_Static_assert(sizeof(struct stored_frame) == 16, "with no padding, frames compare as bytes");

static inline struct stored_frame frame_store(const unspool_frame *frame)
{
    bool is_script = frame->method == UNSPOOL_METHOD_SCRIPT;
    return (struct stored_frame){
        .place = is_script ? frame->token : frame->lookup_address,
        .script = is_script ? frame->script : 0,
        .method = (uint8_t)frame->method,
        .fallback = (uint8_t)frame->fallback,
        .flags = (uint8_t)((frame->interrupted ? STORED_INTERRUPTED : 0) |
                           (frame->doubtful ? STORED_DOUBTFUL : 0) |
                           (frame->plumbing ? STORED_PLUMBING : 0)),
        .pc_distance = (uint8_t)(frame->pc - frame->lookup_address),
    };
}

static inline unspool_frame frame_restore(const struct stored_frame *stored)
{
    bool is_script = stored->method == UNSPOOL_METHOD_SCRIPT;
    return (unspool_frame){
        .pc = is_script ? 0 : stored->place + stored->pc_distance,
        .lookup_address = is_script ? 0 : stored->place,
        .method = (unspool_method)stored->method,
        .fallback = stored->fallback,
        .interrupted = stored->flags & STORED_INTERRUPTED,
        .doubtful = stored->flags & STORED_DOUBTFUL,
        .plumbing = stored->flags & STORED_PLUMBING,
        .script = stored->script,
        .token = is_script ? stored->place : 0,
    };
}

/* Tells whether two frames are printed alike. */
static inline bool frames_look_alike(const struct stored_frame *a, const struct stored_frame *b)
{
    return a->place == b->place && a->script == b->script && a->method == b->method &&
           !((a->flags ^ b->flags) & STORED_DOUBTFUL);
}

#endif
