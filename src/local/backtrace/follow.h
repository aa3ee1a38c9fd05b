/* Checks a memo's chain against the stack. This is where a warm backtrace spends its time. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_FOLLOW_H
#define UNSPOOL_LOCAL_BACKTRACE_FOLLOW_H

#include "local/backtrace/fast_loop.h"
#include "local/backtrace/memo.h"

static ALWAYS_INLINE bool check_holds(const struct check *check, uintptr_t mask)
{
    return ((load_word(check->slot) ^ check->value) & mask) == 0;
}

/* This is quicker than a call of memcpy, whose code a sample would find in no cache. */
static ALWAYS_INLINE void copy_pcs(void **to, const uintptr_t *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        to[i] = pointer_to(from[i]);
        HIDE_VALUE(i);
    }
}

/* Returns the first place from `start`, up to `end`, whose step is no longer true, and stores the
 * pcs before it. A slot beyond that may be in a guard page by now, so each check has a branch of
 * its own. The pcs are copied in the same loop, lagging by as many checks as are not of a pc. */
static ALWAYS_INLINE size_t follow_checks(const struct memo *memo, size_t start, size_t end,
                                          void **pcs)
{
    enum {
        BATCH = 4
    };
    const struct checks *checks = &memo->checks;
    const uintptr_t mask = host_return_address_mask();
    const uintptr_t *kept = memo->kept->pcs;
    const uintptr_t *from = &kept[start];
    const struct check *check = &checks->list[checks->counts[start]];
    const struct check *stop = &checks->list[checks->counts[end]];
    void **const last = pcs + (end - start);
    for (const struct check *ahead = stop + (end - start) / BATCH * BATCH; check != ahead;)
        if (UNLIKELY(!check_holds(--check, mask)))
            goto failed;
    if (UNLIKELY(check == stop))
        goto copy_rest;
    do {
#pragma GCC unroll 4
        for (size_t i = 0; i < BATCH; i++)
            if (UNLIKELY(!check_holds(--check, mask)))
                goto failed;
        memcpy(pcs, from, BATCH * sizeof *pcs);
        pcs += BATCH;
        from += BATCH;
    } while (check != stop);
    /* A last batch that overlaps the one before takes no branch on how many are left. */
    memcpy(last - BATCH, &kept[end - BATCH], BATCH * sizeof *pcs);
    return end;
failed:
    end = checks->places[check - checks->list];
copy_rest:
    copy_pcs(pcs, from, (size_t)(&kept[end] - from));
    return end;
}

static ALWAYS_INLINE bool can_join(const struct memo *memo, struct fast_walk *walk, size_t *place)
{
    const struct checks *checks = &memo->checks;
    if (!chain_find(memo->kept, &walk->frame, place) || checks->top > walk->bounds.top)
        return false;
    return !checks->needs_fp[*place] ||
           (frame_load_fp(&walk->frame, walk->bounds) && walk->frame.fp == checks->fps[*place]);
}

/* Takes the walk on by the kept chain, if that has its frame, for as long as the stack agrees and
 * the output has room. Returns true if that was all the rest of the stack. */
static ALWAYS_INLINE bool memo_follow(struct memo *memo, struct fast_walk *walk)
{
    const struct chain *kept = memo->kept;
    size_t start;
    if (!can_join(memo, walk, &start))
        return false;
    void **pcs = walk->output.next;
    size_t room = (size_t)(walk->output.end - pcs);
    size_t end =
        follow_checks(memo, start, min_size(kept->last, start + min_size(room, CHAIN_FRAMES)), pcs);
    if (memo->followed_to != start)
        memo->followed_from = start;
    memo->followed_to = end;
    walk->frame.pc = kept->pcs[end];
    walk->frame.sp = kept->sps[end];
    walk->output.next = pcs + (end - start);
    if (LIKELY(end == kept->last && kept->ends_stack && end - start < room)) {
        *walk->output.next++ = pointer_to(walk->frame.pc);
        return true;
    }
    chain_find_saved_fp(kept, start, end, &walk->frame);
    return false;
}

#endif
