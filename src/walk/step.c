/* One step: find the rule, apply it, and make sure that the walk is getting somewhere. */
#include "walk/caller.h"
#include "walk/find.h"

/* Far more than any real nest of signal handlers and switched stacks. */
enum {
    DETOURS_LIMIT = 4096
};

static int find_rule(struct cursor *cursor, struct cache_value *rule)
{
    return rule_find(cursor->memory.space, &cursor->checked, cursor_lookup_address(cursor),
                     memory_module_use(&cursor->memory), rule);
}

/* A trampoline that no table describes is a fallback, and may be switched off. */
static unsigned choose_action(const struct cursor *cursor, struct cache_value rule,
                              uint8_t *fallback)
{
    unsigned action = rule_action(rule, cursor->provenance.is_interrupted);
    const unsigned described = FACT_HAS_ROW | FACT_SIGNAL_FRAME;
    if (action < ACTION_TRAMPOLINE || (rule_facts(rule) & described) == described)
        return action;
    if (!(cursor->fallbacks & UNSPOOL_FALLBACK_TRAMPOLINE))
        return ACTION_NO_DATA;
    *fallback = UNSPOOL_FALLBACK_TRAMPOLINE;
    return action;
}

static int caller_by_action(struct cursor *cursor, struct cache_value rule, struct caller *caller)
{
    const struct arch *arch = cursor->memory.space->arch;
    unsigned action = choose_action(cursor, rule, &caller->provenance.fallback);
    switch (action) {
    case ACTION_NO_DATA:
        return caller_by_fallback(cursor, rule_facts(rule), caller);
    case ACTION_OUTERMOST:
        return 0;
    case ACTION_ROW:
    case ACTION_HOOK: {
        int result = caller_by_lookup(cursor, caller);
        return result == UNSPOOL_ERROR_NO_UNWIND_DATA
                   ? caller_by_fallback(cursor, rule_facts(rule), caller)
                   : result;
    }
    case ACTION_FRAME_RECORD:
    case ACTION_FRAME_EDGE:
        return caller_by_declaration(cursor, action == ACTION_FRAME_EDGE, caller);
    default:
        /* A user's cache could hand back anything. */
        if (action - ACTION_TRAMPOLINE >= arch->trampolines_count)
            return UNSPOOL_ERROR_BAD_CFI;
        return caller_by_trampoline(cursor, &arch->trampolines[action - ACTION_TRAMPOLINE], caller);
    }
}

/* Compilers leave a register's rule in place after the epilogue has popped it. Its slot is then
 * below the sp, where a signal may have written or a copy of the stack may not reach. But the
 * register holds the same value. */
static void prefer_popped_registers(const struct cursor *cursor, struct caller *caller)
{
    enum {
        POPPED_SIZE_LIMIT = 256
    };
    const struct registers *own = &cursor->registers;
    struct registers *next = &caller->registers;
    const struct memory *memory = &cursor->memory;
    uint64_t sp = own->words[SLOT_SP];
    uint64_t intact = sp - memory->space->arch->red_zone;
    if (memory->is_snapshot)
        intact = min_u64(max_u64(intact, memory->window.base), sp);
    uint64_t slots = next->in_memory & own->known & memory->space->arch->callee_saved;
    for (; slots != 0; slots &= slots - 1) {
        unsigned slot = (unsigned)__builtin_ctzll(slots);
        if (!range_holds(sp - POPPED_SIZE_LIMIT, intact, next->words[slot]))
            continue;
        next->words[slot] = own->words[slot];
        next->in_memory &= own->in_memory | ~SLOT_BIT(slot);
    }
}

static int find_caller(struct cursor *cursor, struct cache_value rule, struct caller *caller)
{
    caller->registers = cursor->registers;
    caller->registers.visible_scratch = 0;
    caller->registers.pc_address = 0;
    caller->provenance = (struct provenance){.method = UNSPOOL_METHOD_CFI};
    caller->cfa = 0;
    caller->signal_context = 0;
    caller->is_vouched_for = false;
    caller->flags = 0;
    if (rule_has(rule, RULE_SPECIAL))
        return caller_by_action(cursor, rule, caller);
    if (rule_has(rule, RULE_PARTIAL) && !(cursor->flags & (CURSOR_SPARSE | CURSOR_SP_IS_BOUND)))
        return caller_by_lookup(cursor, caller);
    return caller_by_rule(cursor, rule, caller);
}

/* A step that moves up the stack past the return address that it read cannot go on for ever. Any
 * other may be right too, as at a signal frame, so it is counted and watched for a circle by
 * Brent's method: compare with a landmark that moves on at each power of two. */
static bool makes_progress(struct cursor *cursor, const struct caller *caller)
{
    const struct registers *next = &caller->registers;
    const uint64_t *words = cursor->registers.words;
    if (range_holds(words[SLOT_SP], next->words[SLOT_SP], next->pc_address))
        return true;
    if (caller->is_vouched_for && next->words[SLOT_SP] > words[SLOT_SP] &&
        memory_load(&cursor->memory, words[SLOT_SP], cursor->memory.word_size, &(uint64_t){0}) == 0)
        return true;
    uint32_t mark =
        (uint32_t)hash_word(hash_word(0, next->words[SLOT_PC]), next->words[SLOT_SP]) | 1;
    bool is_same = next->words[SLOT_PC] == words[SLOT_PC] && next->words[SLOT_SP] == words[SLOT_SP];
    if (is_same || mark == cursor->landmark || cursor->detours == DETOURS_LIMIT)
        return false;
    cursor->detours++;
    if ((cursor->detours & (cursor->detours - 1)) == 0)
        cursor->landmark = mark;
    return true;
}

static int move_to_caller(struct cursor *cursor, struct caller *caller)
{
    const unspool_space *space = cursor->memory.space;
    uint64_t *words = caller->registers.words;
    words[SLOT_SP] &= arch_address_mask(space->arch);
    words[SLOT_PC] &= arch_address_mask(space->arch);
    if (!caller->provenance.is_interrupted) {
        words[SLOT_PC] &= return_address_mask(space);
        if (words[SLOT_PC] == 0)
            return 0;
    }
    if (!makes_progress(cursor, caller))
        return UNSPOOL_ERROR_NO_PROGRESS;
    if (caller->provenance.is_interrupted) {
        cursor->trampoline.pc = (uintptr_t)cursor->registers.words[SLOT_PC];
        cursor->trampoline.sp = (uintptr_t)cursor->registers.words[SLOT_SP];
        cursor->trampoline.context = (uintptr_t)caller->signal_context;
        cursor->trampoline.depth = cursor->depth;
    }
    cursor->registers = caller->registers;
    cursor->provenance = caller->provenance;
    cursor->flags = (uint8_t)((cursor->flags & ~CURSOR_SP_IS_BOUND) | caller->flags);
    cursor->depth++;
    return 1;
}

static NOINLINE int apply_rule(struct cursor *cursor, struct cache_value rule)
{
    struct caller caller;
    int result = find_caller(cursor, rule, &caller);
    if (result <= 0)
        return result;
    if (cursor->provenance.is_interrupted && caller.provenance.method == UNSPOOL_METHOD_CFI)
        prefer_popped_registers(cursor, &caller);
    return move_to_caller(cursor, &caller);
}

/* Takes any step at all. The hot path below is a shortcut through it. */
static NOINLINE int step_in_general(struct cursor *cursor)
{
    void *outer = memory_enter(&cursor->memory);
    struct cache_value rule;
    int result = find_rule(cursor, &rule);
    if (result >= 0)
        result = apply_rule(cursor, rule);
    memory_leave(&cursor->memory, outer);
    return result;
}

/* Applies a plain rule in place, if it needs nothing outside the window and moves up the stack. */
static ALWAYS_INLINE bool step_in_window(struct cursor *cursor, struct cache_value rule,
                                         size_t word_size)
{
    struct registers *registers = &cursor->registers;
    const struct window *window = &cursor->memory.window;
    uint64_t sp = address_add(registers->words[SLOT_SP], 0, word_size);
    uint64_t base = sp;
    if (rule_has(rule, RULE_BASE_IS_FP)) {
        base = registers->words[SLOT_FP];
        if (!(registers->known & SLOT_BIT(SLOT_FP)) ||
            ((registers->in_memory & SLOT_BIT(SLOT_FP)) &&
             !window_load(window, base, word_size, &base)))
            return false;
    }
    uint64_t anchor = address_add(base, rule_offset(rule), word_size);
    uint64_t pc;
    if (anchor < sp || !window_load(window, anchor, word_size, &pc))
        return false;
    if (word_size == sizeof(uint64_t)) /* No 32-bit address has room for a signature. */
        pc &= return_address_mask(cursor->memory.space);
    if (UNLIKELY(pc == 0))
        return false;
    registers->words[SLOT_PC] = pc;
    registers->words[SLOT_SP] = address_add(anchor, rule_cfa_distance(rule), word_size);
    registers->pc_address = anchor;
    registers->visible_scratch = 0;
    cursor->provenance = (struct provenance){.method = UNSPOOL_METHOD_CFI};
    cursor->depth++;
    registers_apply_saves(registers, rule, anchor, word_size);
    return true;
}

int unspool_step(unspool_cursor *cursor)
{
    enum {
        UNUSUAL = 0xff & ~(RULE_BASE_IS_FP | RULE_SAVES_UPWARD)
    };
    struct cursor *own = cursor_of(cursor);
    /* A 32-bit host has no registers to spare for a shortcut through 64-bit targets. */
    if (UNLIKELY(own->provenance.is_interrupted || (own->flags & CURSOR_SP_IS_BOUND) ||
                 (!HOST_IS_64_BIT && own->memory.word_size > sizeof(uintptr_t))))
        return step_in_general(own);
    const unspool_space *space = own->memory.space;
    uintptr_t address = (uintptr_t)cursor_lookup_address(own);
    struct cache_table table = cache_view(&space->cache);
    struct cache_hit hit;
    if (UNLIKELY(!table_get(&table, address, &hit) || rule_has(hit.value, UNUSUAL) ||
                 !guard_holds(space, &own->checked, &hit, address, table.floor)))
        return step_in_general(own);
    struct cache_value rule = hit.value;
    bool has_moved = HOST_IS_64_BIT && own->memory.word_size == sizeof(uint64_t)
                         ? step_in_window(own, rule, sizeof(uint64_t))
                         : step_in_window(own, rule, sizeof(uint32_t));
    return LIKELY(has_moved) ? 1 : step_in_general(own);
}

static NOINLINE int compute_cfa(struct cursor *cursor, struct cache_value rule, uint64_t *cfa)
{
    struct caller caller;
    /* The outermost frame has a CFA too, which only its row can give. */
    bool is_outermost = rule_has(rule, RULE_SPECIAL) && (rule_facts(rule) & FACT_HAS_ROW) &&
                        rule_action(rule, cursor->provenance.is_interrupted) == ACTION_OUTERMOST;
    int result =
        find_caller(cursor, is_outermost ? rule_special(ACTION_ROW, ACTION_ROW, 0) : rule, &caller);
    *cfa = caller.cfa;
    if (result < 0)
        return result;
    return caller.cfa ? 0 : UNSPOOL_ERROR_NO_UNWIND_DATA;
}

int unspool_cursor_cfa(const unspool_cursor *cursor, uint64_t *cfa)
{
    struct cursor copy = *const_cursor_of(cursor);
    void *outer = memory_enter(&copy.memory);
    struct cache_value rule;
    int result = find_rule(&copy, &rule);
    if (result >= 0)
        result = compute_cfa(&copy, rule, cfa);
    memory_leave(&copy.memory, outer);
    return result;
}

bool unspool_cursor_is_trampoline(const unspool_cursor *cursor)
{
    const struct cursor *own = const_cursor_of(cursor);
    struct checked_modules checked = own->checked;
    struct cache_value rule;
    void *outer = memory_enter(&own->memory);
    int result = rule_find(own->memory.space, &checked, cursor_lookup_address(own),
                           memory_module_use(&own->memory), &rule);
    memory_leave(&own->memory, outer);
    if (result < 0 || !rule_has(rule, RULE_SPECIAL))
        return false;
    uint8_t fallback;
    unsigned action = choose_action(own, rule, &fallback);
    return action >= ACTION_TRAMPOLINE ||
           (action == ACTION_ROW && (rule_facts(rule) & FACT_SIGNAL_FRAME));
}
