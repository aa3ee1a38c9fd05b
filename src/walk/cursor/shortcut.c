/* The step of a warm cursor over a plain rule. A backtrace has its own loop for those, so a static
 * program that takes only backtraces does not link this file. */
#include "walk/step.h"

/* Applies a plain rule in place, if it needs nothing outside the window and moves up the stack. */
static ALWAYS_INLINE bool step_in_window(struct cursor *cursor, struct cache_value rule,
                                         size_t word_size, const bool is_inferred)
{
    struct registers *registers = &cursor->registers;
    const struct window *window = &cursor->memory.window;
    uint64_t sp = address_add(registers->words[SLOT_SP], 0, word_size);
    uint64_t base = sp;
    if (rule_has(rule, RULE_BASE_IS_FP)) {
        base = registers->words[SLOT_FP];
        if (!(registers->known & SLOT_BIT(SLOT_FP)) ||
            ((registers->in_memory & SLOT_BIT(SLOT_FP)) &&
             !window_load(window, base, word_size, ORDER_HOST, &base)))
            return false;
    }
    uint64_t anchor = address_add(base, rule_offset(rule), word_size);
    uint64_t next_sp = address_add(anchor, rule_sp_distance(rule), word_size);
    uint64_t pc;
    if (UNLIKELY(anchor < sp) || UNLIKELY(next_sp <= sp) ||
        UNLIKELY(!window_load(window, anchor, word_size, ORDER_HOST, &pc)))
        return false;
    if (word_size == sizeof(uint64_t)) /* No 32-bit address has room for a signature. */
        pc &= return_address_mask(cursor->memory.space);
    if (UNLIKELY(pc == 0))
        return false;
    struct provenance provenance = {.method = UNSPOOL_METHOD_CFI};
    if (is_inferred) {
        const struct cache_table table = cache_view(&cursor->memory.space->cache);
        if (!(cursor->fallbacks & UNSPOOL_FALLBACK_INFERENCE) ||
            !landing_is_known(&table, ((uintptr_t)pc & ~(uintptr_t)cursor->memory.mode_bits) - 1))
            return false;
        provenance = PROVENANCE_INFERRED;
        cursor->flags |= CURSOR_INFERRED;
        registers->known &= ~cursor->memory.space->arch->floats;
    }
    registers->words[SLOT_LINK] = registers->words[SLOT_PC]; /* For cursor_callee_pc. */
    registers->words[SLOT_PC] = pc;
    registers->words[SLOT_SP] = next_sp;
    registers->pc_address = anchor;
    registers->visible_scratch = 0;
    cursor->provenance = provenance;
    cursor->depth++;
    registers_apply_saves(registers, rule, anchor, word_size);
    return true;
}

static ALWAYS_INLINE int step_by_rule(struct cursor *cursor, struct cache_value rule,
                                      const bool is_inferred)
{
    bool has_moved = HOST_IS_64_BIT && LIKELY(cursor->memory.word_size == sizeof(uint64_t))
                         ? step_in_window(cursor, rule, sizeof(uint64_t), is_inferred)
                         : step_in_window(cursor, rule, sizeof(uint32_t), is_inferred);
    return LIKELY(has_moved) ? 1 : step_in_general(cursor);
}

/* This makes a call, for which every other step would have to save registers. */
static NOINLINE int step_by_inferred_rule(struct cursor *cursor, struct cache_value rule)
{
    return step_by_rule(cursor, rule, true);
}

int unspool_step(unspool_cursor *cursor)
{
    enum {
        UNUSUAL = 0xff & ~(RULE_BASE_IS_FP | RULE_SAVES_UPWARD | RULE_INFERRED)
    };
    struct cursor *own = cursor_of(cursor);
    /* A 32-bit host has no registers to spare for a shortcut through 64-bit targets. */
    if (UNLIKELY(own->provenance.is_interrupted || (own->flags & CURSOR_SP_IS_BOUND) ||
                 own->memory.order != ORDER_HOST ||
                 (!HOST_IS_64_BIT && own->memory.word_size > sizeof(uintptr_t))))
        return step_in_general(own);
    const unspool_space *space = own->memory.space;
    uintptr_t address = (uintptr_t)cursor_lookup_address(own);
    struct cache_table table = cache_view(&space->cache);
    struct cache_hit hit;
    if (UNLIKELY(!table_get(&table, address, &hit) || rule_has(hit.value, UNUSUAL) ||
                 !guard_holds(space, &own->checked, &hit, address, table.floor)))
        return step_in_general(own);
    return UNLIKELY(rule_has(hit.value, RULE_INFERRED)) ? step_by_inferred_rule(own, hit.value)
                                                        : step_by_rule(own, hit.value, false);
}
