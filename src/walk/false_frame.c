/* Deals with a frame whose pc is no return address, though the tables led to it.
 *
 * Either its callee's table is wrong, as around inline assembly that pushes or switches stacks, or
 * the address was planted there: makecontext and its kin end a stack with the start of a function
 * that no call leads to. The callee's instructions tell which. If they too return through that
 * slot, the address was planted. */
#include "walk/caller.h"
#include "walk/find.h"

enum verdict {
    VERDICT_NONE,
    VERDICT_TABLE_IS_RIGHT,
    VERDICT_CALLER_FOUND
};

static bool was_callee_interrupted(const struct cursor *cursor)
{
    return cursor->depth == 1
               ? !(cursor->flags & CURSOR_SUSPENDED)
               : cursor->trampoline.pc && cursor->depth == cursor->trampoline.depth + 2;
}

/* A second cursor would not fit a signal stack, so this one goes back to the callee for a moment.
 */
struct bookmark {
    uint64_t pc;
    uint64_t sp;
    uint64_t known;
    uint64_t fault;
};

static struct bookmark go_back(struct cursor *cursor)
{
    struct registers *registers = &cursor->registers;
    const struct bookmark bookmark = {registers->words[SLOT_PC], registers->words[SLOT_SP],
                                      registers->known, cursor->memory.fault};
    registers->words[SLOT_PC] = cursor_callee_pc(cursor);
    cursor->provenance.is_interrupted = was_callee_interrupted(cursor);
    return bookmark;
}

static void come_back(struct cursor *cursor, const struct bookmark *bookmark)
{
    cursor->provenance.is_interrupted = false;
    cursor->registers.words[SLOT_PC] = bookmark->pc;
    cursor->registers.words[SLOT_SP] = bookmark->sp;
    cursor->registers.known = bookmark->known;
    cursor->memory.fault = bookmark->fault;
}

static bool find_callee_rule(struct cursor *callee, struct cache_value *rule)
{
    return rule_find(callee->memory.space, &callee->checked, cursor_lookup_address(callee),
                     memory_module_use(&callee->memory), rule) >= 0;
}

/* Only a rule that counts from the stack pointer is upset by a push. */
static bool counts_from_sp(struct cache_value rule)
{
    return !rule_has(rule, RULE_SPECIAL | RULE_BASE_MASK | RULE_REALIGNED);
}

struct cache_value false_frame_infer_callee(struct cursor *cursor)
{
    struct cache_value inferred = NOTHING_INFERRED;
    if (cursor->flags & CURSOR_SPARSE)
        return inferred;
    const struct bookmark bookmark = go_back(cursor);
    struct cache_value rule;
    if (find_callee_rule(cursor, &rule) && counts_from_sp(rule)) {
        inferred = inference_find(cursor, rule_special(ACTION_ROW, ACTION_ROW, FACT_HAS_ROW));
        /* A fiber's first function may never return, so that only the way from its start can be
         * read. */
        if (!inference_has_row(inferred))
            inferred = inference_find_without_fp(cursor);
    }
    come_back(cursor, &bookmark);
    return inferred;
}

/* Takes a cursor that has been put back at the callee, but for its stack pointer. */
static enum verdict judge_table(struct cursor *callee, struct caller *caller)
{
    struct registers *registers = &callee->registers;
    struct cache_value rule;
    if (!find_callee_rule(callee, &rule))
        return VERDICT_NONE;
    if (!counts_from_sp(rule))
        return VERDICT_TABLE_IS_RIGHT;
    uint64_t cfa = registers->words[SLOT_SP] + callee->memory.space->arch->cfa_bias;
    registers->words[SLOT_SP] = registers->pc_address - (uint64_t)(int64_t)rule_offset(rule);
    registers->known &= SLOTS_ALWAYS_KNOWN | (rule_fp_position(rule) ? 0 : SLOT_BIT(SLOT_FP));
    caller_start(callee, caller);
    if (caller_by_inference(callee, caller) > 0)
        return VERDICT_CALLER_FOUND;
    return caller->cfa == cfa ? VERDICT_TABLE_IS_RIGHT : VERDICT_NONE;
}

/* The caller's `inferred` is from false_frame_infer_callee. */
static NOINLINE enum verdict ask_callee(struct cursor *cursor, struct caller *caller)
{
    const struct bookmark bookmark = go_back(cursor);
    enum verdict verdict = judge_table(cursor, caller);
    come_back(cursor, &bookmark);
    return verdict;
}

/* A function that has been seen at the root of a stack is made for that, so from now on the
 * backtrace loop may stop at it by itself. */
static void remember_root(struct cursor *cursor, struct cache_value rule, uint64_t generation)
{
    unspool_space *space = cursor->memory.space;
    uint64_t address = cursor_lookup_address(cursor);
    struct cache_value cached;
    if (!guarded_get(space, &cursor->checked, memory_module_use(&cursor->memory), address, address,
                     &cached) ||
        cached.first != rule.first)
        return;
    /* The row before the function is its neighbour's, and must give the root no CFA. */
    struct cache_value root = rule_special(ACTION_OUTERMOST, rule_action(rule, true),
                                           rule_facts(rule) & ~(unsigned)FACT_HAS_ROW);
    cache_put(&space->cache, address, rule_guarded(root, rule_guard(rule)), generation);
}

bool frame_may_be_false(struct cursor *cursor, struct cache_value rule)
{
    if (!rule_has(rule, RULE_SPECIAL) || cursor->provenance.is_interrupted)
        return false;
    unsigned action = rule_action(rule, false);
    return action == ACTION_UNCALLED ||
           (action == ACTION_NO_DATA && !(rule_facts(rule) & FACT_IN_CODE) &&
            cursor->provenance.method == UNSPOOL_METHOD_CFI &&
            !is_return_site(cursor->memory.space, &cursor->checked,
                            cursor->registers.words[SLOT_PC]));
}

int caller_of_false_frame(struct cursor *cursor, struct cache_value rule, struct caller *caller)
{
    bool is_function = rule_action(rule, false) == ACTION_UNCALLED;
    if (is_function && (cursor->provenance.method != UNSPOOL_METHOD_CFI || cursor->depth == 0) &&
        !(cursor->flags & CURSOR_SPARSE))
        return 0;
    /* The backtrace loop does not keep the callee. */
    if (cursor->flags & CURSOR_SPARSE) {
        cursor->flags |= CURSOR_WANTS_REGISTERS;
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    }
    uint64_t generation = cache_generation();
    enum verdict verdict = ask_callee(cursor, caller);
    if (is_function && verdict == VERDICT_TABLE_IS_RIGHT) {
        remember_root(cursor, rule, generation);
        return 0;
    }
    cursor->flags |= CURSOR_GUESSED;
    if (verdict == VERDICT_CALLER_FOUND && (cursor->fallbacks & UNSPOOL_FALLBACK_INFERENCE))
        return 1;
    caller_start(cursor, caller);
    caller->inferred = NOTHING_INFERRED;
    return caller_by_fallback(cursor, FACT_NOT_CODE, caller);
}

NOINLINE bool false_frame_is_planted_root(struct cursor *cursor, struct cache_value inferred)
{
    struct caller caller;
    caller.inferred = inferred;
    return ask_callee(cursor, &caller) == VERDICT_TABLE_IS_RIGHT;
}
