/* Builds chains, and works out their conditions. */
#include "local/chain.h"

/* A step has at most these: its caller's guard, its saved frame pointer and its saved CFA. */
enum {
    CONDITIONS_PER_STEP = 3
};

/* A realigned step keeps its offset in 16 bits, and in the next 16 how far its pc's slot is above
 * its anchor. */
bool chain_add(struct chain *chain, const struct plain_frame *frame, struct cache_value rule,
               uintptr_t anchor, uintptr_t pc_slot)
{
    if (rule_has(rule, RULE_REALIGNED)) {
        if (rule_offset(rule) != (int16_t)rule_offset(rule) || pc_slot - anchor > UINT16_MAX)
            return false;
        rule.first = (rule.first & ~UINT64_C(0xffff0000)) | (pc_slot - anchor) << 16;
    }
    chain_write(chain, chain->last++, frame, rule, pc_slot);
    return true;
}

static uintptr_t anchor_at(const struct chain *chain, size_t place)
{
    struct cache_value rule = chain_rule(chain, place);
    return chain->pc_slots[place] -
           (rule_has(rule, RULE_REALIGNED) ? (uint16_t)(rule.first >> 16) : 0);
}

static uintptr_t base_at(const struct chain *chain, size_t place)
{
    struct cache_value rule = chain_rule(chain, place);
    intptr_t offset =
        rule_has(rule, RULE_REALIGNED) ? (int16_t)rule_offset(rule) : rule_offset(rule);
    return anchor_at(chain, place) - (uintptr_t)offset;
}

void chain_copy(struct chain *to, size_t place, const struct chain *from, size_t start,
                size_t count)
{
    for (size_t i = start; i < start + count; i++) {
        struct plain_frame frame = {.pc = from->pcs[i], .sp = from->sps[i]};
        chain_write(to, place++, &frame, chain_rule(from, i), from->pc_slots[i]);
    }
}

void chain_find_saved_fp(const struct chain *chain, size_t start, size_t end,
                         struct plain_frame *frame)
{
    while (end-- > start) {
        if (rule_fp_position(chain_rule(chain, end)) != 0) {
            frame_note_saved_fp(frame, chain_rule(chain, end), anchor_at(chain, end));
            return;
        }
    }
}

static size_t add_condition(struct conditions *conditions, size_t count, size_t place,
                            uintptr_t slot, uintptr_t value)
{
    conditions->places[count] = (uint8_t)place;
    conditions->list[count] = (struct condition){slot, value};
    return count + 1;
}

/* Adds the conditions of a step that has to do with the frame pointer. Returns the new count, or
 * SIZE_MAX if the step cannot be checked safely. */
static size_t derive_fp_step(const struct chain *chain, struct conditions *conditions, size_t place,
                             size_t count, uintptr_t top)
{
    struct cache_value rule = chain_rule(chain, place);
    if (rule_fp_position(rule) != 0 && conditions->needs_fp[place]) {
        struct plain_frame frame = {.sp = chain->sps[place]};
        frame_note_saved_fp(&frame, rule, anchor_at(chain, place));
        if (!frame_has_slot(&frame, frame.fp_slot, (struct stack_bounds){.top = top}))
            return SIZE_MAX;
        count = add_condition(conditions, count, place, frame.fp_slot, conditions->fps[place]);
    }
    if (rule_has(rule, RULE_REALIGNED))
        count =
            add_condition(conditions, count, place, anchor_at(chain, place), chain->sps[place + 1]);
    if (rule_fp_position(rule) != 0)
        conditions->needs_fp[place] = false;
    if (rule_has(rule, RULE_BASE_IS_FP)) {
        conditions->fps[place] = base_at(chain, place);
        conditions->needs_fp[place] = true;
    }
    return count;
}

void chain_derive(struct chain *chain, struct conditions *conditions, size_t place, uintptr_t top)
{
    if (place == chain->last) {
        conditions->needs_fp[place] = false;
        conditions->counts[place] = 0;
        chain->rules[place] = 0;
    }
    size_t count = conditions->counts[place];
    for (; place > chain->first && count + CONDITIONS_PER_STEP <= CHAIN_FRAMES; place--) {
        struct cache_value rule = chain_rule(chain, place - 1);
        unsigned next_guard = rule_guard(chain_rule(chain, place));
        if (UNLIKELY(next_guard != rule_guard(rule)) && next_guard != GUARD_NONE)
            count = add_condition(conditions, count, place, 0, next_guard);
        bool needs_fp = conditions->needs_fp[place];
        conditions->needs_fp[place - 1] = needs_fp;
        conditions->fps[place - 1] = conditions->fps[place];
        if ((needs_fp && rule_fp_position(rule) != 0) || rule_has(rule, UNUSUAL_FLAGS))
            count = derive_fp_step(chain, conditions, place - 1, count, top);
        if (count == SIZE_MAX)
            break;
        conditions->counts[place - 1] = (uint8_t)count;
    }
    chain->first = place;
}
