/* Builds chains, and works out their checks. */
#include "local/backtrace/chain.h"

/* A step has at most these: its saved CFA, its return address and its saved frame pointer. */
enum {
    CHECKS_PER_STEP = 3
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

/* What the steps from some place on need. It is kept apart from the checks, whose bytes the
 * compiler must take to alias it. */
struct needs {
    size_t count;
    uintptr_t last_slot;
    uintptr_t fp;
    bool has_fp;
};

static ALWAYS_INLINE void add_check(struct checks *checks, struct needs *needs, size_t place,
                                    struct check check, bool holds_stack_address)
{
    checks->list[needs->count] = check;
    checks->places[needs->count] = (uint8_t)place;
    checks->holds_stack_address[needs->count++] = holds_stack_address;
    needs->last_slot = max_size(needs->last_slot, check.slot);
}

/* Adds a step's checks, the last to be made first. Returns false if the step saves
 * the frame pointer outside its frame. */
static ALWAYS_INLINE bool derive_step(const struct chain *chain, struct checks *checks,
                                      size_t place, struct needs *needs)
{
    struct cache_value rule = chain_rule(chain, place);
    if (needs->has_fp && rule_fp_position(rule) != 0) {
        struct plain_frame frame = {0};
        frame_note_saved_fp(&frame, rule, anchor_at(chain, place));
        if (frame.fp_slot < chain->sps[place] || frame.fp_slot > UINTPTR_MAX - WORD_SIZE)
            return false;
        add_check(checks, needs, place, (struct check){frame.fp_slot, needs->fp}, true);
        needs->has_fp = false;
    }
    add_check(checks, needs, place, (struct check){chain->pc_slots[place], chain->pcs[place + 1]},
              false);
    if (UNLIKELY(rule_has(rule, RULE_REALIGNED)))
        add_check(checks, needs, place,
                  (struct check){anchor_at(chain, place), chain->sps[place + 1]}, true);
    if (rule_has(rule, RULE_BASE_IS_FP)) {
        needs->fp = base_at(chain, place);
        needs->has_fp = true;
    }
    checks->needs_fp[place] = needs->has_fp;
    checks->fps[place] = needs->fp;
    checks->counts[place] = (uint16_t)needs->count;
    return true;
}

void chain_derive(struct chain *chain, struct checks *checks, size_t place)
{
    if (place == chain->last) {
        checks->top = WORD_SIZE;
        checks->needs_fp[place] = false;
        checks->counts[place] = 0;
    }
    const size_t first = chain->first;
    struct needs needs = {checks->counts[place], checks->top - WORD_SIZE, checks->fps[place],
                          checks->needs_fp[place]};
    while (place > first && needs.count + CHECKS_PER_STEP <= CHAIN_CHECKS &&
           derive_step(chain, checks, place - 1, &needs))
        place--;
    checks->top = needs.last_slot + WORD_SIZE;
    chain->first = place;
}

void chain_move(struct chain *chain, struct checks *checks, uintptr_t distance)
{
    const size_t first = chain->first;
    const size_t last = chain->last;
    if (first == last)
        return;
    for (size_t place = first; place <= last; place++) {
        uintptr_t sp = chain->sps[place] + distance;
        chain->sps[place] = sp;
        chain->pc_slots[place] += distance;
        checks->fps[place] += distance;
        chain->index[chain_index_of(sp)] = (uint8_t)place;
    }
    for (size_t i = checks->counts[first]; i-- > 0;) {
        checks->list[i].slot += distance;
        checks->list[i].value += distance & -(uintptr_t)checks->holds_stack_address[i];
    }
    checks->top += distance;
    /* A chain that now wraps round the address space has no highest slot. */
    if (checks->top < chain->sps[first])
        chain->first = last;
}
