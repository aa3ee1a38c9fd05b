/* Checks a memo's chain against the stack. This is where a warm backtrace spends its time. */
#ifndef UNSPOOL_LOCAL_FOLLOW_H
#define UNSPOOL_LOCAL_FOLLOW_H

#include "local/local.h"
#include "local/memo.h"
#include "local/plain.h"

/* Returns the first place from `place`, up to `end`, whose slot no longer holds the next pc. It
 * copies the pcs on its way. Every slot lies between the sp and the top, so it is safe to read even
 * if an earlier one has changed, and one branch can serve a batch. */
static ALWAYS_INLINE size_t follow_slots(const struct chain *chain, size_t place, size_t end,
                                         void **pcs)
{
    enum {
        BATCH = 4
    };
    const uintptr_t mask = host_return_address_mask();
    for (; place + BATCH <= end; place += BATCH, pcs += BATCH) {
        uintptr_t differences = 0;
#pragma GCC unroll 4
        for (size_t i = 0; i < BATCH; i++)
            differences |=
                (load_word(chain->pc_slots[place + i]) & mask) ^ chain->pcs[place + i + 1];
        if (UNLIKELY(differences != 0))
            break;
        memcpy(pcs, &chain->pcs[place], BATCH * sizeof *pcs);
    }
    for (; place < end && (load_word(chain->pc_slots[place]) & mask) == chain->pcs[place + 1];
         place++)
        *pcs++ = pointer_to(chain->pcs[place]);
    return place;
}

/* A registration's rules were checked as a whole when the memo was opened. */
static ALWAYS_INLINE bool guard_still_holds(const struct memo *memo, struct plain_walk *walk,
                                            unsigned guard)
{
    return LIKELY(guard == GUARD_NONE) || guard == GUARD_RANGE ||
           guard_is_checked(&walk->checked, guard, memo->floor) ||
           guard_check_module(&local_space_storage, &walk->checked, guard, memo->floor, walk->use);
}

/* Returns the first place from `start`, up to `end`, with a condition that fails. Going outward, it
 * asks about a module only once the stack is known to run through it. */
static ALWAYS_INLINE size_t follow_conditions(const struct memo *memo, size_t start, size_t end,
                                              struct plain_walk *walk)
{
    const struct conditions *conditions = &memo->conditions;
    for (size_t i = conditions->counts[start]; i > conditions->counts[end]; i--) {
        const struct condition *condition = &conditions->list[i - 1];
        bool holds = LIKELY(condition->slot != 0)
                         ? load_word(condition->slot) == condition->value
                         : guard_still_holds(memo, walk, (unsigned)condition->value);
        if (UNLIKELY(!holds))
            return conditions->places[i - 1];
    }
    return end;
}

static ALWAYS_INLINE bool can_join(const struct memo *memo, struct plain_walk *walk, size_t *place)
{
    const struct conditions *conditions = &memo->conditions;
    if (!chain_find(memo->kept, &walk->frame, place))
        return false;
    if (conditions->needs_fp[*place] &&
        !(frame_load_fp(&walk->frame, walk->bounds) && walk->frame.fp == conditions->fps[*place]))
        return false;
    return guard_still_holds(memo, walk, rule_guard(chain_rule(memo->kept, *place)));
}

/* Takes the walk on by the kept chain, if that has its frame, for as long as the stack agrees and
 * the output has room. Returns true if that was all the rest of the stack. */
static ALWAYS_INLINE bool memo_follow(struct memo *memo, struct plain_walk *walk)
{
    const struct chain *kept = memo->kept;
    size_t start;
    if (!can_join(memo, walk, &start))
        return false;
    void **pcs = walk->output.next;
    size_t room = (size_t)(walk->output.end - pcs);
    size_t end =
        follow_slots(kept, start, min_size(kept->last, start + min_size(room, CHAIN_FRAMES)), pcs);
    end = follow_conditions(memo, start, end, walk);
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
