/* Steps by a hint of the frame's size where there is one, and else by the rule. */
#include "local/backtrace/usual_steps.h"

#include "local/backtrace/frame_size_hint.h"
#include "walk/caller.h"
#include "walk/find.h"

_Atomic uint8_t frame_hints[HINTS];

/* A rule is usual if it has the guard of the last one, and is inferred if that was. */
#define INFERRED_BIT ((uint64_t)RULE_INFERRED << 32)

/* Where a step leads. */
struct landing {
    uintptr_t anchor;
    uintptr_t pc;
    uintptr_t fp_slot;
};

/* Steps without waiting for the rule, if that turns out to describe the usual frame record. */
static ALWAYS_INLINE bool land_by_record(struct plain_frame *frame, struct cache_value rule,
                                         uint64_t usual, struct stack_bounds bounds,
                                         struct landing *landing)
{
    const struct cache_value record = rule_make(WORD_SIZE, RULE_BASE_IS_FP, (uint8_t)-1, 0);
    const uint64_t bits = UNUSUAL_BITS | rule_make(UINT32_MAX, 0, UINT8_MAX, 0).first;
    if ((rule.first & bits) != (usual | record.first) ||
        !frame_find_anchor(frame, record, bounds, &landing->anchor))
        return false;
    landing->pc = load_word(landing->anchor);
    landing->fp_slot = frame->fp;
    return true;
}

/* A 32-bit host has too few registers to compare the whole word at once. */
static ALWAYS_INLINE bool is_usual_with_offset(struct cache_value rule, uint64_t usual,
                                               uintptr_t offset)
{
    if (HOST_IS_64_BIT)
        return (rule.first & (UNUSUAL_BITS | UINT32_MAX)) == usual + offset;
    return LIKELY((uint32_t)rule.first == offset) &&
           LIKELY((uint32_t)((rule.first & UNUSUAL_BITS) >> 32) == (uint32_t)(usual >> 32));
}

/* Steps without waiting for the rule, if that turns out to be usual and to agree with the hint. */
static ALWAYS_INLINE bool land_by_hint(const struct run *run, struct plain_frame *frame,
                                       struct cache_value rule, uint64_t usual, uintptr_t last_slot,
                                       struct landing *landing)
{
    uintptr_t words = atomic_load_explicit(frame_size_hint_for(frame->pc), memory_order_relaxed);
    /* With a copy for each use, the compiler cannot work the anchor out from the rule once it knows
     * that they agree, nor make the load wait for the anchor. */
    uintptr_t words_to_load = words;
    uintptr_t words_to_check = words;
    HIDE_VALUE(words_to_load);
    HIDE_VALUE(words_to_check);
    landing->anchor = frame->sp - WORD_SIZE + words * WORD_SIZE;
    if (UNLIKELY(words == HINT_NONE))
        return land_by_record(frame, rule, usual, run->walk->bounds, landing);
    if (UNLIKELY(!is_usual_with_offset(rule, usual, words_to_check * WORD_SIZE - WORD_SIZE)) ||
        UNLIKELY(landing->anchor > last_slot))
        return false;
    landing->pc = load_word(frame->sp - WORD_SIZE + words_to_load * WORD_SIZE);
    landing->fp_slot = frame_fp_slot_after(frame, rule, landing->anchor);
    return true;
}

/* A memo that has no epoch yet must first be given one, by an unusual step. */
static ALWAYS_INLINE bool check_module(struct run *run, unsigned guard)
{
    struct memo *memo = run->memo;
    struct checked_modules *checked = memo ? &memo->checked : &run->walk->checked;
    return (!memo || memo->loader_epoch != 0) &&
           (guard_is_checked(checked, guard, run->table.floor) ||
            guard_check_module(&local_space_storage, checked, guard, run->table.floor,
                               use_of(run->walk)));
}

/* Takes a rule with another guard as usual from now on, if that guard holds. */
static ALWAYS_INLINE bool change_guard(struct run *run, const struct cache_hit *hit,
                                       uintptr_t address, uint64_t *usual)
{
    unsigned guard = rule_guard(hit->value);
    /* Each rule of a registration has to be checked for itself. */
    if (guard == GUARD_RANGE) {
        if (run->memo)
            run->memo->has_ranges = true;
        return cache_range_holds(&local_space_storage.cache, address, hit->stamp);
    }
    if (guard != GUARD_NONE && !check_module(run, guard))
        return false;
    *usual = usual_bits(guard) | (*usual & INFERRED_BIT);
    return true;
}

static ALWAYS_INLINE bool land_by_rule(struct run *run, struct plain_frame *frame,
                                       const struct cache_hit *hit, uint64_t *usual,
                                       struct landing *landing)
{
    struct cache_value rule = hit->value;
    if (rule_has(rule, UNUSUAL_FLAGS & ~(RULE_BASE_IS_FP | RULE_INFERRED)) ||
        (rule_has(rule, RULE_INFERRED) && !may_fall_back(UNSPOOL_FALLBACK_INFERENCE)) ||
        (usual_bits(rule_guard(rule)) != (*usual & ~INFERRED_BIT) &&
         !change_guard(run, hit, frame_lookup_address(frame), usual)))
        return false;
    if (HOST_CALL_PUSHES)
        frame_size_hint_teach(frame->pc, rule_offset(rule), rule_has(rule, RULE_BASE_IS_FP),
                              local_thread.walks % WALKS_PER_CORRECTION == 0);
    if (!frame_find_anchor(frame, rule, run->walk->bounds, &landing->anchor))
        return false;
    landing->pc = load_word(landing->anchor) & host_return_address_mask();
    landing->fp_slot = frame_fp_slot_after(frame, rule, landing->anchor);
    *usual = (*usual & ~INFERRED_BIT) | (rule.first & INFERRED_BIT);
    return true;
}

/* Where hints take most steps, the two loops share this, and keep their own values in registers. */
struct slow_step {
    struct plain_frame frame;
    struct cache_hit hit;
    uint64_t usual;
    struct landing landing;
};

static NOINLINE bool take_slow_step(struct run *run, struct slow_step *step)
{
    return land_by_rule(run, &step->frame, &step->hit, &step->usual, &step->landing);
}

static ALWAYS_INLINE bool land_without_hint(struct run *run, struct plain_frame *frame,
                                            const struct cache_hit *hit, uint64_t *usual,
                                            struct landing *landing)
{
    if (!HOST_CALL_PUSHES)
        return land_by_rule(run, frame, hit, usual, landing);
    if (rule_has(hit->value, RULE_SPECIAL))
        return false;
    /* The rule's second word says nothing of such a CPU's pc, sp and fp. */
    struct slow_step step = {*frame, {{.first = hit->value.first}, hit->stamp}, *usual, {0}};
    bool has_landed = take_slow_step(run, &step);
    *frame = step.frame;
    *usual = step.usual;
    *landing = step.landing;
    return has_landed;
}

static NOINLINE bool is_landing(struct run *run, uintptr_t pc)
{
    struct cache_hit hit;
    return (table_find(&run->table, (pc & ~(uintptr_t)HOST_MODE_BITS) - 1, &hit) &&
            !rule_has(hit.value, RULE_SPECIAL)) ||
           is_return_site(local_space(), &run->walk->checked, pc);
}

/* The inner loop, which takes up to `count` steps. */
static ALWAYS_INLINE enum pause take_usual_steps(struct run *run, size_t count, const bool has_memo)
{
    const struct cache_table table = run->table;
    const uintptr_t last_slot = run->walk->bounds.top - WORD_SIZE;
    uint64_t usual = usual_bits(GUARD_NONE);
    const struct chain *kept = has_memo ? run->memo->kept : NULL;
    struct chain *draft = has_memo ? run->memo->draft : NULL;
    size_t place = has_memo ? draft->last : 0;
    const uintptr_t below_seam = run->seam_sp - 1;
    struct plain_frame frame = run->walk->frame;
    void **next = run->walk->output.next;
    void **end = next + count;
    enum pause pause = PAUSE_FULL;
    do {
        struct cache_hit hit;
        struct landing landing;
        if (UNLIKELY(!table_get(&table, frame_lookup_address(&frame), &hit)) ||
            !((HOST_CALL_PUSHES &&
               LIKELY(land_by_hint(run, &frame, hit.value, usual, last_slot, &landing))) ||
              land_without_hint(run, &frame, &hit, &usual, &landing))) {
            pause = PAUSE_UNUSUAL;
            break;
        }
        if (has_memo)
            chain_write(draft, place++, &frame, hit.value, landing.anchor);
        *next++ = pointer_to(frame.pc);
        frame.fp_slot = landing.fp_slot;
        frame.pc = landing.pc;
        frame.sp = landing.anchor + sp_distance(hit.value);
        if (UNLIKELY(has_memo ? chain_find(kept, &frame, &(size_t){0}) : frame.sp > below_seam)) {
            pause = PAUSE_KNOWN_FRAME;
            break;
        }
    } while (next != end);
    /* An inferred rule must lead to a return address. Each step has shown that of the one before,
     * by finding a plain rule there, so only the last is in doubt. */
    if (UNLIKELY(usual & INFERRED_BIT) && !is_landing(run, frame.pc)) {
        run->good_steps = (size_t)(next - run->walk->output.next) - 1;
        return PAUSE_FALSE_LANDING;
    }
    if (has_memo)
        draft->last = place;
    run->walk->frame = frame;
    run->walk->output.next = next;
    return pause;
}

NOINLINE enum pause take_steps_with_memo(struct run *run, size_t count)
{
    return take_usual_steps(run, count, true);
}

NOINLINE enum pause take_steps_without_memo(struct run *run, size_t count)
{
    return take_usual_steps(run, count, false);
}

COLD enum pause retake_good_steps(struct run *run)
{
    while (run->good_steps != 0 &&
           (is_drafting(run) ? take_steps_with_memo : take_steps_without_memo)(
               run, run->good_steps) == PAUSE_FALSE_LANDING)
        continue;
    return PAUSE_UNUSUAL;
}
