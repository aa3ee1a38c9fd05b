/* Repeats what guess_record in walk/fallback.c would do, where that is known to come to the same.
 */
#include "local/backtrace/records.h"

#include "local/local.h"
#include "local/stack/trust.h"
#include "walk/caller.h"
#include "walk/find.h"

static NOINLINE bool get_cached(struct fast_walk *walk, uint64_t key, uintptr_t address,
                                struct cache_value *value)
{
    return guarded_get(&local_space_storage, &walk->checked, USE_FRAME, key, address, value);
}

static bool is_left_to_record(struct cache_value rule)
{
    return rule_flags(rule) == RULE_SPECIAL && (rule_facts(rule) & FACT_LEFT_TO_RECORD);
}

static bool was_inferred_in_vain(struct fast_walk *walk, uintptr_t address)
{
    struct cache_value note;
    return get_cached(walk, note_key(NOTE_INFERRED_RETURN, address), address, &note) &&
           rule_flags(note) == (RULE_SPECIAL | NOTE_INFERRED) &&
           (note.first == rule_guarded(NOTHING_INFERRED, rule_guard(note)).first ||
            inference_on_record(note) == RECORD_KEPT);
}

/* Gathers what a cursor has left in the cache into the rule, so that one look-up will do. */
static COLD bool learn_record(struct fast_walk *walk)
{
    uintptr_t address = frame_lookup_address(&walk->frame);
    uint64_t generation = cache_generation();
    struct cache_value rule;
    if (!get_cached(walk, address, address, &rule) || rule_flags(rule) != RULE_SPECIAL ||
        rule_action(rule, false) != ACTION_NO_DATA || !was_inferred_in_vain(walk, address) ||
        !is_return_site(&local_space_storage, &walk->checked, walk->frame.pc))
        return false;
    rule.first |= rule_make(0, 0, FACT_LEFT_TO_RECORD, 0).first;
    cache_put(&local_space_storage.cache, address, rule, generation);
    return true;
}

COLD bool records_start_here(struct fast_walk *walk, struct cache_value rule)
{
    const struct frame_record *record = &HOST_ARCH.frame_records[0];
    return rule_action(rule, false) == ACTION_NO_DATA && HOST_ARCH.frame_records_count == 1 &&
           record->slot == SLOT_FP && record->cfa_is_exact &&
           may_fall_back(UNSPOOL_FALLBACK_FRAME_POINTER) &&
           (is_left_to_record(rule) || learn_record(walk));
}

static uintptr_t word_of_record(const struct plain_frame *frame, int index)
{
    return frame->fp + (uintptr_t)(intptr_t)index * WORD_SIZE;
}

static bool can_read(struct fast_walk *walk, uintptr_t slot)
{
    return frame_has_slot(&walk->frame, slot, walk->bounds) || fast_walk_widen(walk, slot);
}

bool records_follow(struct fast_walk *walk)
{
    const struct frame_record *record = &HOST_ARCH.frame_records[0];
    struct plain_frame *frame = &walk->frame;
    /* An exact rule has named the frame pointer's own slot. */
    if (!frame_load_fp(frame, walk->bounds))
        return false;
    if (walk->is_live) {
        struct window window = stack_window_for_guess(frame->sp - 1);
        walk->bounds = bounds_of(&window);
        walk->is_live = false;
    }
    for (bool goes_on = true; goes_on && walk->output.next != walk->output.end;) {
        uintptr_t fp_slot = word_of_record(frame, record->previous);
        uintptr_t pc_slot = word_of_record(frame, record->return_address);
        if (!may_be_frame_record(frame->fp, frame->sp, WORD_SIZE) || !can_read(walk, fp_slot) ||
            !can_read(walk, pc_slot))
            return false;
        const struct plain_frame caller = {.pc = load_word(pc_slot) & host_return_address_mask(),
                                           .sp = word_of_record(frame, record->cfa),
                                           .fp = load_word(fp_slot)};
        uintptr_t address = frame_lookup_address(&caller);
        struct cache_value rule;
        goes_on = get_cached(walk, address, address, &rule) && is_left_to_record(rule);
        /* Only a cursor knows that a frame pointer of 0 has come from a record, and ends a chain.
         */
        if (caller.fp == 0 ||
            !(goes_on || is_return_site(&local_space_storage, &walk->checked, caller.pc)))
            return false;
        *walk->output.next++ = pointer_to(frame->pc);
        *frame = caller;
    }
    return true;
}
