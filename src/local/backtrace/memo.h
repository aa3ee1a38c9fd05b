/* A memo: the chain of a thread's previous walk, and a draft of the next. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_MEMO_H
#define UNSPOOL_LOCAL_BACKTRACE_MEMO_H

#include "local/backtrace/chain.h"
#include "local/loader/epoch.h"
#include "local/stack/record.h"
#include "os/sync/lease.h"
#include "walk/guard.h"

enum {
    THREAD_MEMOS = 24,
    STACK_MEMOS = 32, /* For fibers whose frames are unlike those of the thread's other fibers. */
    JOINS_PER_PREPENDING = 16
};

/* A walk looks for frames in the `kept` chain, and writes those that it had to work out to `draft`.
 */
struct memo {
    _Alignas(CACHE_LINE_SIZE) struct lease lease;
    atomic_uint refusals; /* How many walks in a row have found it in use. */
    bool has_ranges;
    uint8_t rejections;
    uint8_t poor_walks;
    uint8_t joins_at_seam;
    uint8_t seam;     /* Where the last draft was joined to `kept`. */
    uintptr_t origin; /* The root of the stack that `kept` has been moved to. */
    uint64_t floor;
    uint64_t range_changes;
    uint64_t loader_epoch; /* 0 unless it has frames in a library that can be unloaded. */
    struct chain *kept;
    struct chain *draft;
    /* The steps of `kept` that the walk has followed since it last drafted one. */
    size_t followed_from;
    size_t followed_to;
    size_t copied;                  /* How many followed steps have gone into the draft. */
    struct checked_modules checked; /* They were loaded in `loader_epoch`. */
    struct checks checks;           /* Those of `kept`. */
    struct chain chains[2];
};

extern __attribute__((visibility("hidden"))) struct memo memo_pool[THREAD_MEMOS + STACK_MEMOS];

/* The last place is for the frame that the last step leads to. */
static ALWAYS_INLINE size_t memo_room(const struct memo *memo)
{
    return CHAIN_FRAMES - 1 - memo->draft->last;
}

/* The slow halves of the functions below. */
bool memo_recover(struct memo *memo, struct stack_record *record, struct lease_token *token);
void memo_forget(struct memo *memo);
void memo_update(struct memo *memo, uintptr_t origin, uint64_t floor, uint64_t range_changes);
bool memo_copy_followed(struct memo *memo);
void memo_keep(struct memo *memo, const struct plain_frame *frame, bool ends_stack,
               struct stack_record *record);

/* Takes a memo for a walk on the stack whose root is at `origin`. That stack has `record`, unless
 * it is the thread's own. Returns NULL if the walk is to go without. */
static ALWAYS_INLINE struct memo *memo_open(const struct cache *cache, struct stack_record *record,
                                            uintptr_t origin, struct lease_token *token)
{
    if (UNLIKELY(local_thread.memo_pause != 0)) {
        local_thread.memo_pause--;
        return NULL;
    }
    unsigned number = local_thread.memos[0];
    if (UNLIKELY(record) &&
        (number = atomic_load_explicit(&record->memo, memory_order_relaxed)) == 0)
        number = local_thread.memos[1];
    struct memo *memo = LIKELY(number) ? &memo_pool[number - 1] : NULL;
    HIDE_VALUE(memo); /* Or it is worked out afresh at each use. */
    enum lease_outcome outcome = LIKELY(memo) ? lease_take(&memo->lease, token) : LEASE_BUSY;
    if (UNLIKELY(outcome == LEASE_RECOVERED))
        memo_forget(memo);
    else if (UNLIKELY(outcome == LEASE_BUSY) && !memo_recover(memo, record, token))
        return NULL;
    atomic_store_explicit(&memo->refusals, 0, memory_order_relaxed);
    uint64_t floor = atomic_load_explicit(&cache->floor, memory_order_acquire);
    uint64_t range_changes = atomic_load_explicit(&cache->range_changes, memory_order_acquire);
    if (UNLIKELY(memo->loader_epoch != 0) && memo->loader_epoch != loader_epoch())
        memo_forget(memo);
    if (UNLIKELY(memo->origin != origin || memo->floor != floor ||
                 memo->range_changes != range_changes))
        memo_update(memo, origin, floor, range_changes);
    memo->followed_from = memo->followed_to = 0;
    return memo;
}

/* Where the inner frames keep differing, they are found only by chance, which the CPU cannot
 * predict, and drafted in vain. So most such walks go straight to the seam. */
static ALWAYS_INLINE bool memo_expects_seam(const struct memo *memo)
{
    return memo->joins_at_seam % JOINS_PER_PREPENDING > 2;
}

/* Keeps what the walk found up to `frame`, and gives the memo back. */
static ALWAYS_INLINE void memo_close(struct memo *memo, const struct plain_frame *frame,
                                     bool ends_stack, struct stack_record *record)
{
    if (chain_length(memo->draft) != 0)
        memo_keep(memo, frame, ends_stack, record);
    else if (UNLIKELY(memo_expects_seam(memo)) && memo->followed_from == memo->seam)
        memo->joins_at_seam++;
    else
        memo->rejections = memo->poor_walks = memo->joins_at_seam = 0;
    lease_return(&memo->lease);
}

/* Drops what the walk has found so far, and goes on with the same memo. */
static ALWAYS_INLINE void memo_restart(struct memo *memo)
{
    memo->draft->last = memo->draft->first;
    memo->followed_from = memo->followed_to = memo->copied = 0;
}

/* Readies the draft for steps that the walk works out itself. Returns how many it has room for. */
static ALWAYS_INLINE size_t memo_prepare(struct memo *memo)
{
    if (memo->followed_to != 0 && !memo_copy_followed(memo))
        return 0;
    return memo_room(memo);
}

#endif
