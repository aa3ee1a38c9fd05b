/* A chain: the frames of an earlier walk, in a form that is quick to check against the stack.
 *
 * A walk is a series of dependent loads: return address, set, rule, next return address. But a
 * rule is a function of the pc. So if a frame has the pc and the sp that it had last time, its
 * return address is in the same slot, and if that slot holds the same value, the same goes for the
 * next frame. Only a predicted branch stands between those loads, so the CPU overlaps them.
 *
 * It is exact. A chain is never trusted for what the stack holds, only for where to look. And it
 * looks at a slot only when all before it have matched, so it reads no more than steps would. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_CHAIN_H
#define UNSPOOL_LOCAL_BACKTRACE_CHAIN_H

#include "local/backtrace/frame.h"

enum {
    CHAIN_FRAMES = 160,
    CHAIN_CHECKS = 2 * CHAIN_FRAMES,
    CHAIN_HEADROOM = 32, /* A new chain starts here, so that deeper frames can be put before it. */
    CHAIN_INDEX_SIZE = 256,
    CHAIN_INDEX_SHIFT = 4, /* Stack pointers are aligned to about this. */
};

/* Frames by place, from `first` to `last`, innermost first. The last has a pc and an sp, but no
 * step. */
struct chain {
    size_t first;
    size_t last;
    bool ends_stack;                 /* The last frame is the outermost. */
    uint8_t index[CHAIN_INDEX_SIZE]; /* By the sp: a place that may have it. */
    uintptr_t pcs[CHAIN_FRAMES];
    uintptr_t pc_slots[CHAIN_FRAMES]; /* Where the step found the next pc. */
    uintptr_t sps[CHAIN_FRAMES];
    uint64_t rules[CHAIN_FRAMES]; /* The first word of each. But see chain_add. */
};

struct check {
    uintptr_t slot;
    uintptr_t value;
};

/* What the stack must hold for a chain's steps to be true: each return address, and each saved
 * frame pointer or CFA that a step uses. It looks only outward, so frames put before a chain add to
 * it and change nothing. */
struct checks {
    uintptr_t top; /* No slot reaches above this. */
    /* By place: how many of the list belong to the steps from there on; and the value that the
     * frame pointer must have there, if a step uses it before another restores it. */
    uint16_t counts[CHAIN_FRAMES];
    bool needs_fp[CHAIN_FRAMES];
    uintptr_t fps[CHAIN_FRAMES];
    /* Outermost first, so they are made from the end. */
    struct check list[CHAIN_CHECKS];
    uint8_t places[CHAIN_CHECKS];
    bool holds_stack_address[CHAIN_CHECKS];
};

static ALWAYS_INLINE size_t chain_index_of(uintptr_t sp)
{
    return (sp >> CHAIN_INDEX_SHIFT) % CHAIN_INDEX_SIZE;
}

static inline size_t chain_length(const struct chain *chain)
{
    return chain->last - chain->first;
}

static ALWAYS_INLINE struct cache_value chain_rule(const struct chain *chain, size_t place)
{
    return (struct cache_value){.first = chain->rules[place]};
}

/* Returns true, and its place, if the chain has a step from the frame. */
static ALWAYS_INLINE bool chain_find(const struct chain *chain, const struct plain_frame *frame,
                                     size_t *place)
{
    *place = chain->index[chain_index_of(frame->sp)];
    return chain->pcs[*place] == frame->pc && chain->sps[*place] == frame->sp &&
           *place >= chain->first && *place < chain->last;
}

static ALWAYS_INLINE void chain_write(struct chain *chain, size_t place,
                                      const struct plain_frame *frame, struct cache_value rule,
                                      uintptr_t pc_slot)
{
    chain->pcs[place] = frame->pc;
    chain->pc_slots[place] = pc_slot;
    chain->sps[place] = frame->sp;
    chain->rules[place] = rule.first;
    chain->index[chain_index_of(frame->sp)] = (uint8_t)place;
}

/* Adds a step whose anchor may be apart from its pc's slot. Returns false if it cannot be kept. */
bool chain_add(struct chain *chain, const struct plain_frame *frame, struct cache_value rule,
               uintptr_t anchor, uintptr_t pc_slot);

void chain_copy(struct chain *to, size_t place, const struct chain *from, size_t start,
                size_t count);

/* Works out the checks of the steps before `place`, given those from there on. If there are too
 * many, the innermost frames are dropped. */
void chain_derive(struct chain *chain, struct checks *checks, size_t place);

/* Moves a chain by `distance`, to where the same frames would be on another stack. */
void chain_move(struct chain *chain, struct checks *checks, uintptr_t distance);

/* Notes in `frame` where the steps from `start` up to `end` last saved the frame pointer. */
void chain_find_saved_fp(const struct chain *chain, size_t start, size_t end,
                         struct plain_frame *frame);

#endif
