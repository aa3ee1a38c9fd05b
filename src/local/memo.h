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

#include "local/frame.h"
#include "local/stack.h"
#include "walk/guard.h"

enum {
    MEMO_POOL_SIZE = 24,
    MEMO_STEPS = 192,
    MEMO_HEADROOM = 40, /* A new chain starts here, so that deeper frames can be put before it. */
    MEMO_INDEX_SIZE = 256,
    MEMO_INDEX_SHIFT = 4, /* Stack pointers are aligned to about this. */
};

/* A frame, and how it led to the next. */
struct memo_step {
    _Alignas(16) uintptr_t pc;
    uintptr_t sp;
    uintptr_t pc_slot;
    uint64_t rule; /* Its first word. */
};

/* The frames from `first` to `last`, innermost first. The last has a pc and an sp, but no step. */
struct memo_chain {
    struct memo_step *first;
    struct memo_step *last;
    bool ends_stack;                /* The last frame is the outermost, by a rule with no guard. */
    uint8_t index[MEMO_INDEX_SIZE]; /* By the sp: a step that may have it. */
    struct memo_step steps[MEMO_STEPS];
};

/* A walk looks for frames in the `kept` chain, and writes those that it had to work out to `draft`.
 */
struct memo {
    _Alignas(CACHE_LINE_SIZE) atomic_uint is_taken;
    bool has_ranges;
    uint8_t rejections;
    uint8_t poor_walks;
    uintptr_t top;
    uint64_t floor;
    uint64_t range_changes;
    struct memo_chain *kept;
    struct memo_chain *draft;
    /* The steps of `kept` that the walk has followed since it last drafted one. */
    const struct memo_step *followed_from;
    const struct memo_step *followed_to;
    size_t copied; /* How many followed steps have gone into the draft. */
    struct memo_chain chains[2];
};

extern __attribute__((visibility("hidden"))) struct memo memo_pool[MEMO_POOL_SIZE];

/* The slow halves of the functions below. */
void memo_deal(void);
void memo_forget(struct memo *memo);
void memo_keep(struct memo *memo, const struct plain_frame *frame, bool ends_stack);

/* Takes a memo for a walk on the stack that ends at `top`. Returns NULL if the walk is to go
 * without. */
static ALWAYS_INLINE struct memo *memo_open(const struct cache *cache, uintptr_t top,
                                            uint64_t floor)
{
    unsigned number = thread_state.memo;
    if (UNLIKELY(thread_state.memo_pause != 0)) {
        thread_state.memo_pause--;
        return NULL;
    }
    /* Acquire: pairs with memo_close. The holder may be another thread, or the walk that this
     * signal interrupted, or one that a handler jumped out of. None is waited for. */
    if (UNLIKELY(number == 0 || atomic_exchange_explicit(&memo_pool[number - 1].is_taken, true,
                                                         memory_order_acquire))) {
        memo_deal();
        return NULL;
    }
    struct memo *memo = &memo_pool[number - 1];
    uint64_t range_changes = atomic_load_explicit(&cache->range_changes, memory_order_acquire);
    if (UNLIKELY(memo->top != top || memo->floor != floor ||
                 memo->range_changes != range_changes)) {
        if (memo->top != top || memo->floor != floor || memo->has_ranges)
            memo_forget(memo);
        memo->top = top;
        memo->floor = floor;
        memo->range_changes = range_changes;
    }
    memo->followed_from = memo->followed_to = NULL;
    return memo;
}

/* Keeps what the walk found up to `frame`, and gives the memo back. */
static ALWAYS_INLINE void memo_close(struct memo *memo, const struct plain_frame *frame,
                                     bool ends_stack)
{
    if (memo->draft->last != memo->draft->first)
        memo_keep(memo, frame, ends_stack);
    else
        memo->rejections = memo->poor_walks = 0;
    atomic_store_explicit(&memo->is_taken, false, memory_order_release);
}

static ALWAYS_INLINE size_t memo_index_of(uintptr_t sp)
{
    return (sp >> MEMO_INDEX_SHIFT) % MEMO_INDEX_SIZE;
}

/* Returns the kept step from a frame, or NULL. */
static ALWAYS_INLINE const struct memo_step *memo_find(const struct memo_chain *kept,
                                                       const struct plain_frame *frame)
{
    const struct memo_step *step = &kept->steps[kept->index[memo_index_of(frame->sp)]];
    if (step->pc != frame->pc || step->sp != frame->sp || step < kept->first || step >= kept->last)
        return NULL;
    return step;
}

static ALWAYS_INLINE void memo_write(struct memo_chain *draft, size_t place,
                                     const struct plain_frame *frame, struct cache_value rule,
                                     uintptr_t pc_slot)
{
    draft->steps[place] = (struct memo_step){frame->pc, frame->sp, pc_slot, rule.first};
    draft->index[memo_index_of(frame->sp)] = (uint8_t)place;
}

/* Readies the draft for steps that the walk works out itself. Returns how many it has room for. */
size_t memo_prepare(struct memo *memo);

#endif
