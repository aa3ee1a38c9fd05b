/* The memo: a thread's previous walk, kept so that the next can check it instead of repeating it.
 *
 * A walk is a chain of dependent loads: return address, hash, rule, next return address. But a rule
 * is a function of the pc. So if a frame has the pc and the sp that it had last time, its return
 * address is in the same slot, and if that slot holds the same value, the same goes for the next
 * frame. Those loads do not depend on one another, and the CPU runs them side by side.
 *
 * It is exact. The memo is never trusted for what the stack holds, only for where to look, and that
 * depends on nothing but the rules and, for some frames, the frame pointer, which is checked too.
 */
#ifndef UNSPOOL_LOCAL_MEMO_H
#define UNSPOOL_LOCAL_MEMO_H

#include "walk/guard.h"

enum {
    MEMO_STEPS = 192,
    MEMO_HEADROOM = 40, /* A new chain starts here, so that deeper frames can be put before it. */
    MEMO_INDEX_SIZE = 256,
    MEMO_INDEX_SHIFT = 4, /* Stack pointers are aligned to about this. */
};

/* What else a step depends on. */
enum {
    STEP_USES_FP = 1 << 0,
    STEP_LOADS_CFA = 1 << 1,
    STEP_ENTERS_MODULE = 1 << 2
};

/* A frame, and how it led to the next. Places on the stack are offsets from its top. */
struct memo_step {
    uintptr_t pc;
    uintptr_t fp;
    int32_t sp;
    int32_t pc_slot;
    int32_t fp_slot; /* Equal to `pc_slot` if the step kept the frame pointer. */
    uint16_t guard;
    uint8_t checks;
    int8_t cfa_offset; /* From the frame pointer, with STEP_LOADS_CFA. */
};

/* The frames from `first` to `last`, innermost first. The last has a pc and an sp, but no step. */
struct memo_chain {
    unsigned first;
    unsigned last;
    uint8_t index[MEMO_INDEX_SIZE]; /* By the sp: a frame that may have it. */
    _Alignas(CACHE_LINE_SIZE) struct memo_step steps[MEMO_STEPS];
};

/* A walk looks for frames in the `kept` chain, and writes those that it had to work out to `draft`.
 */
struct memo {
    _Alignas(CACHE_LINE_SIZE) atomic_uint is_taken;
    uintptr_t top;
    uint64_t floor;
    uint64_t range_changes;
    bool has_ranges;
    uint8_t rejections;
    struct memo_chain *kept;
    struct memo_chain *draft;
    /* The frames of `kept` that the walk has just followed. Empty unless it is at the end of them.
     */
    unsigned followed_from;
    unsigned followed_to;
    struct memo_chain chains[2];
};

/* What a walk through plain rules knows of its frame, which was not interrupted. */
struct plain_frame {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
};

/* Takes a memo for a walk on the stack that ends at `top`. Returns NULL if none is free. */
struct memo *memo_open(const struct cache *cache, uintptr_t top, uint64_t floor);

/* Keeps what the walk found up to `frame`, and gives the memo back. */
void memo_close(struct memo *memo, const struct plain_frame *frame);

static ALWAYS_INLINE size_t memo_index_of(int32_t sp)
{
    return (uint32_t)sp >> MEMO_INDEX_SHIFT & (MEMO_INDEX_SIZE - 1);
}

/* Returns the frame's place in the kept chain, or 0 if it is not there. */
static ALWAYS_INLINE unsigned memo_find(const struct memo_chain *kept, uintptr_t pc, int32_t sp)
{
    unsigned place = kept->index[memo_index_of(sp)];
    const struct memo_step *step = &kept->steps[place];
    if (LIKELY(step->pc != pc) || step->sp != sp || place < kept->first || place >= kept->last)
        return 0;
    return place;
}

/* Follows the kept chain from `place` for as long as the stack agrees. It stores the pc of each
 * frame that it leaves, up to `room` of them, moves `frame` on, and returns how many that was. */
size_t memo_follow(struct memo *memo, unsigned place, struct plain_frame *frame, void **pcs,
                   size_t room, struct checked_modules *checked, enum module_use use);

/* Makes room in the draft for a step that the walk worked out itself. Returns false if it is full.
 */
bool memo_prepare(struct memo *memo);

#endif
