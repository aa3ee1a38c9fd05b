/* Checks a memo's chain against the stack. This is where a warm backtrace spends its time. */
#ifndef UNSPOOL_LOCAL_FOLLOW_H
#define UNSPOOL_LOCAL_FOLLOW_H

#include "local/local.h"
#include "local/memo.h"
#include "local/plain.h"

static ALWAYS_INLINE struct cache_value step_rule(const struct memo_step *step)
{
    return (struct cache_value){.first = step->rule};
}

/* Notes where the steps from `from` up to `to` last saved the frame pointer.
 */
static ALWAYS_INLINE void find_saved_fp(struct plain_frame *frame, const struct memo_step *from,
                                        const struct memo_step *to)
{
    while (to != from) {
        to--;
        if (rule_fp_position(step_rule(to)) != 0) {
            frame_note_saved_fp(frame, step_rule(to), to->pc_slot);
            return;
        }
    }
}

/* Checks that a step which uses the frame pointer goes the same way now, and notes what it saves.
 */
static ALWAYS_INLINE bool fp_leads_to(const struct memo_step *step, struct plain_frame *frame,
                                      struct stack_bounds bounds)
{
    struct cache_value rule = step_rule(step);
    uintptr_t anchor;
    frame->sp = step->sp;
    if (!frame_find_anchor(frame, rule, bounds, &anchor) ||
        (rule_has(rule, RULE_REALIGNED) ? load_word(anchor) != step[1].sp
                                        : anchor != step->pc_slot) ||
        (load_word(step->pc_slot) & host_return_address_mask()) != step[1].pc)
        return false;
    frame_note_saved_fp(frame, rule, anchor);
    return true;
}

/* A registration's rules were checked as a whole when the memo was opened. */
static ALWAYS_INLINE bool guard_still_holds(struct plain_walk *walk, unsigned guard, uint64_t floor)
{
    return guard == GUARD_NONE || guard == GUARD_RANGE ||
           guard_is_checked(&walk->checked, guard, floor) ||
           guard_check_module(&local_space_storage, &walk->checked, guard, floor, walk->use);
}

/* Follows usual steps up to `end`, for as long as their slots agree, and returns the first that it
 * did not take.  */
static ALWAYS_INLINE const struct memo_step *follow_usual(const struct memo_step *step,
                                                          const struct memo_step *end,
                                                          uint64_t usual, void ***next)
{
    void **out = *next;
    for (uintptr_t pc = step->pc; LIKELY(step != end); step++) {
        if (UNLIKELY((step->rule & UNUSUAL_BITS) != usual))
            break;
        uintptr_t caller = load_word(step->pc_slot) & host_return_address_mask();
        if (UNLIKELY(caller != step[1].pc))
            break;
        *out++ = pointer_to(pc);
        pc = caller;
    }
    *next = out;
    return step;
}

/* Follows the kept chain from `start`, which is the walk's frame, for as long as the stack agrees
 * and the output has room. Returns the step that it stopped at. */
static ALWAYS_INLINE const struct memo_step *
memo_follow(struct memo *memo, const struct memo_step *start, struct plain_walk *walk)
{
    struct plain_frame frame = walk->frame;
    void **next = walk->output.next;
    const struct memo_step *end =
        start + min_size((size_t)(memo->kept->last - start), (size_t)(walk->output.end - next));
    const struct memo_step *step = start;
    uint64_t usual = usual_bits(GUARD_NONE);
    for (;;) {
        const struct memo_step *from = step;
        step = follow_usual(from, end, usual, &next);
        find_saved_fp(&frame, from, step);
        if (step == end)
            break;
        unsigned guard = rule_guard(step_rule(step));
        if (usual_bits(guard) != usual) {
            if (!guard_still_holds(walk, guard, memo->floor))
                break;
            usual = usual_bits(guard);
        } else if (rule_has(step_rule(step), UNUSUAL_FLAGS) &&
                   fp_leads_to(step, &frame, walk->bounds)) {
            *next++ = pointer_to(step++->pc);
        } else {
            break;
        }
    }
    frame.pc = step->pc;
    frame.sp = step->sp;
    walk->frame = frame;
    walk->output.next = next;
    if (memo->followed_to != start)
        memo->followed_from = start;
    memo->followed_to = step;
    return step;
}

#endif
