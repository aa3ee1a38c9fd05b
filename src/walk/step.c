/* One step: find the rule, apply it, and make sure that the walk is getting somewhere. */
#include "walk/step.h"

enum {
    DETOURS_LIMIT = 4096, /* Far more than any real nest of signal handlers and switched stacks. */
    LARGEST_SIGNAL_FRAME = 16 << 10,
};

static bool has_imprecise_table(const struct cursor *cursor, struct cache_value rule)
{
    return (rule_facts(rule) & FACT_IMPRECISE) && cursor->provenance.is_interrupted &&
           rule_action(rule, true) < ACTION_TRAMPOLINE;
}

/* Gives what the instructions show, if the rule calls for that. It is part of finding the rule, and
 * not of applying it, since the two together would take too much stack. */
struct cache_value step_find_inferred(struct cursor *cursor, struct cache_value rule)
{
    if (frame_may_be_false(cursor, rule))
        return false_frame_infer_callee(cursor);
    if (!(cursor->fallbacks & UNSPOOL_FALLBACK_INFERENCE))
        return NOTHING_INFERRED;
    if (!rule_has(rule, RULE_SPECIAL))
        return rule_is_inferred(rule) ? rule : NOTHING_INFERRED;
    unsigned action = rule_action(rule, cursor->provenance.is_interrupted);
    bool lacks_table = action == ACTION_NO_DATA && !(rule_facts(rule) & FACT_NOT_CODE);
    return lacks_table || has_imprecise_table(cursor, rule) ? inference_find(cursor, rule)
                                                            : NOTHING_INFERRED;
}

static int caller_by_action(struct cursor *cursor, struct cache_value rule, struct caller *caller)
{
    const struct arch *arch = cursor->memory.space->arch;
    if (frame_may_be_false(cursor, rule))
        return caller_of_false_frame(cursor, rule, caller);
    unsigned action = step_choose_action(cursor, rule, &caller->provenance.fallback);
    if (has_imprecise_table(cursor, rule)) {
        int result = caller_by_imprecise_table(cursor, caller);
        if (result != UNSPOOL_ERROR_NO_UNWIND_DATA)
            return result;
    }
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

int step_find_caller(struct cursor *cursor, struct cache_value rule, struct caller *caller)
{
    caller_start(cursor, caller);
    if (rule_is_inferred(rule))
        return caller_by_fallback(cursor, FACT_IN_CODE, caller);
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
    uint64_t frame_end = next->words[SLOT_SP] + cursor->memory.space->arch->linkage_size;
    if (next->words[SLOT_SP] > words[SLOT_SP] &&
        range_holds(words[SLOT_SP], frame_end, next->pc_address))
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

/* A live walk has found a real pc in `slot`, which shows that the stack reaches that far. */
static void vouch_for_slot(struct memory *memory, uint64_t slot)
{
    if (memory->is_live && slot && !window_holds(&memory->window, slot, memory->word_size))
        memory->space->backend->vouch_for_slot(memory, slot);
}

/* What lies above an alternate signal stack is no part of it, though it may be the interrupted one.
 */
static void leave_signal_frame(struct memory *memory, const struct registers *interrupted)
{
    uint64_t sp = interrupted->words[SLOT_SP];
    vouch_for_slot(memory, interrupted->pc_address);
    if (memory->is_live && sp - interrupted->pc_address > LARGEST_SIGNAL_FRAME &&
        !window_holds(&memory->window, sp, 1))
        memory->window.length = 0;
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
        leave_signal_frame(&cursor->memory, &caller->registers);
        cursor->trampoline.pc = (uintptr_t)cursor->registers.words[SLOT_PC];
        cursor->trampoline.sp = (uintptr_t)cursor->registers.words[SLOT_SP];
        cursor->trampoline.context = (uintptr_t)caller->signal_context;
        cursor->trampoline.depth = cursor->depth;
    }
    if (!(caller->registers.known & SLOT_BIT(SLOT_LINK)))
        words[SLOT_LINK] = cursor->registers.words[SLOT_PC];
    cursor->registers = caller->registers;
    cursor->provenance = caller->provenance;
    cursor->flags = (uint8_t)((cursor->flags & ~CURSOR_SP_IS_BOUND) | caller->flags);
    cursor->depth++;
    return 1;
}

static NOINLINE int apply_rule(struct cursor *cursor, struct cache_value rule,
                               struct cache_value inferred)
{
    struct caller caller;
    caller.inferred = inferred;
    int result = step_find_caller(cursor, rule, &caller);
    if (result <= 0)
        return result;
    if (cursor->provenance.is_interrupted && caller.provenance.method == UNSPOOL_METHOD_CFI)
        prefer_popped_registers(cursor, &caller);
    return move_to_caller(cursor, &caller);
}

/* A thread that cannot be stopped, such as a parent in vfork, does not show its frame pointer. The
 * function's prologue may tell how far that is from the sp. */
static COLD int step_without_fp(struct cursor *cursor, int error)
{
    if ((cursor->registers.known & SLOT_BIT(SLOT_FP)) ||
        (cursor->flags & (CURSOR_SPARSE | CURSOR_SP_IS_BOUND)) ||
        !(cursor->fallbacks & UNSPOOL_FALLBACK_INFERENCE))
        return error;
    struct cache_value inferred = inference_find_without_fp(cursor);
    if (rule_is_inferred(inferred) && apply_rule(cursor, inferred, inferred) > 0)
        return 1;
    int (*search)(unspool_cursor *) = cursor->memory.space->search_for_caller;
    return search && error == UNSPOOL_ERROR_UNKNOWN_REGISTER ? search((unspool_cursor *)cursor)
                                                             : error;
}

/* A return address of 0 ends a stack. But hand-written CFI often misses a push, and then an
 * interrupted function's table leads to any word. */
static COLD int step_past_zero(struct cursor *cursor)
{
    if (!(cursor->fallbacks & UNSPOOL_FALLBACK_INFERENCE))
        return 0;
    struct cache_value inferred =
        inference_find(cursor, rule_special(ACTION_ROW, ACTION_ROW, FACT_HAS_ROW));
    return rule_is_inferred(inferred) && inference_on_record(inferred) == RECORD_NOT_KEPT &&
           apply_rule(cursor, inferred, inferred) > 0;
}

NOINLINE int step_in_general(struct cursor *cursor)
{
    void *outer = memory_enter(&cursor->memory);
    struct cache_value rule;
    int result = step_find_rule(cursor, &rule);
    if (result >= 0 && (!rule_has(rule, RULE_SPECIAL) || (rule_facts(rule) & FACT_IN_CODE)))
        vouch_for_slot(&cursor->memory, cursor->registers.pc_address);
    if (result >= 0)
        result = apply_rule(cursor, rule, step_find_inferred(cursor, rule));
    if (result == UNSPOOL_ERROR_UNKNOWN_REGISTER || result == UNSPOOL_ERROR_NO_UNWIND_DATA)
        result = step_without_fp(cursor, result);
    else if (result == 0 && cursor->provenance.is_interrupted &&
             !rule_has(rule, RULE_SPECIAL | RULE_INFERRED))
        result = step_past_zero(cursor);
    memory_leave(&cursor->memory, outer);
    return result;
}
