/* A memo: the chain of a thread's previous walk, and a draft of the next. */
#ifndef UNSPOOL_LOCAL_MEMO_H
#define UNSPOOL_LOCAL_MEMO_H

#include "local/chain.h"
#include "local/stack.h"

enum {
    MEMO_POOL_SIZE = 24,
    JOINS_PER_PREPENDING = 16
};

/* A walk looks for frames in the `kept` chain, and writes those that it had to work out to `draft`.
 */
struct memo {
    _Alignas(CACHE_LINE_SIZE) atomic_uint is_taken;
    bool has_ranges;
    uint8_t rejections;
    uint8_t poor_walks;
    uint8_t joins_at_seam;
    size_t seam; /* Where the last draft was joined to `kept`. */
    uintptr_t top;
    uint64_t floor;
    uint64_t range_changes;
    struct chain *kept;
    struct chain *draft;
    /* The steps of `kept` that the walk has followed since it last drafted one. */
    size_t followed_from;
    size_t followed_to;
    size_t copied;                /* How many followed steps have gone into the draft. */
    struct conditions conditions; /* Those of `kept`. */
    struct chain chains[2];
};

extern __attribute__((visibility("hidden"))) struct memo memo_pool[MEMO_POOL_SIZE];

/* The last place is for the frame that the last step leads to. */
static ALWAYS_INLINE size_t memo_room(const struct memo *memo)
{
    return CHAIN_FRAMES - 1 - memo->draft->last;
}

/* The slow halves of the functions below. */
void memo_deal(void);
void memo_forget(struct memo *memo);
bool memo_copy_followed(struct memo *memo);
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
    HIDE_VALUE(memo); /* Or it is worked out afresh at each use. */
    uint64_t range_changes = atomic_load_explicit(&cache->range_changes, memory_order_acquire);
    if (UNLIKELY(memo->top != top || memo->floor != floor ||
                 memo->range_changes != range_changes)) {
        if (memo->top != top || memo->floor != floor || memo->has_ranges)
            memo_forget(memo);
        memo->top = top;
        memo->floor = floor;
        memo->range_changes = range_changes;
    }
    memo->followed_from = memo->followed_to = 0;
    return memo;
}

/* Tells whether to look for the walk's very first frame. Where the inner frames keep differing,
 * that one is found only by chance, which the CPU cannot predict, and leads nowhere. */
static ALWAYS_INLINE bool memo_has_fresh_start(const struct memo *memo)
{
    return memo->joins_at_seam % JOINS_PER_PREPENDING <= 2;
}

/* Keeps what the walk found up to `frame`, and gives the memo back. */
static ALWAYS_INLINE void memo_close(struct memo *memo, const struct plain_frame *frame,
                                     bool ends_stack)
{
    if (chain_length(memo->draft) != 0)
        memo_keep(memo, frame, ends_stack);
    else
        memo->rejections = memo->poor_walks = memo->joins_at_seam = 0;
    atomic_store_explicit(&memo->is_taken, false, memory_order_release);
}

/* Readies the draft for steps that the walk works out itself. Returns how many it has room for. */
static ALWAYS_INLINE size_t memo_prepare(struct memo *memo)
{
    if (memo->followed_to != 0 && !memo_copy_followed(memo))
        return 0;
    return memo_room(memo);
}

#endif
