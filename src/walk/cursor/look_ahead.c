/* Answers the questions about a frame that take part of a step. */
#include "walk/step.h"

static NOINLINE int compute_cfa(struct cursor *cursor, struct cache_value rule,
                                struct cache_value inferred, uint64_t *cfa)
{
    struct caller caller;
    caller.inferred = inferred;
    /* The outermost frame has a CFA too, which only its row can give. */
    bool is_outermost = rule_has(rule, RULE_SPECIAL) && (rule_facts(rule) & FACT_HAS_ROW) &&
                        rule_action(rule, cursor->provenance.is_interrupted) == ACTION_OUTERMOST;
    int result = step_find_caller(
        cursor, is_outermost ? rule_special(ACTION_ROW, ACTION_ROW, 0) : rule, &caller);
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
    int result = step_find_rule(&copy, &rule);
    if (result >= 0)
        result = compute_cfa(&copy, rule, step_find_inferred(&copy, rule), cfa);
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
    unsigned action = step_choose_action(own, rule, &fallback);
    return action >= ACTION_TRAMPOLINE ||
           (action == ACTION_ROW && (rule_facts(rule) & FACT_SIGNAL_FRAME));
}

static NOINLINE COLD bool examine_frame(const struct cursor *cursor)
{
    struct cursor copy = *cursor;
    struct cache_value rule;
    void *outer = memory_enter(&copy.memory);
    bool is_false = rule_find(copy.memory.space, &copy.checked, cursor_lookup_address(&copy),
                              memory_module_use(&copy.memory), &rule) >= 0 &&
                    frame_may_be_false(&copy, rule) &&
                    !(rule_action(rule, false) == ACTION_UNCALLED &&
                      false_frame_is_planted_root(&copy, false_frame_infer_callee(&copy)));
    memory_leave(&copy.memory, outer);
    return is_false;
}

/* With no cache, looking ahead would ask a user's callbacks for every rule twice. */
bool cursor_is_at_false_frame(const struct cursor *cursor)
{
    unspool_space *space = cursor->memory.space;
    struct cache_table table = cache_view(&space->cache);
    uint64_t address = cursor_lookup_address(cursor);
    struct cache_hit hit;
    if (cursor->provenance.method != UNSPOOL_METHOD_CFI ||
        cache_plugin_kind(&space->cache) == PLUGIN_NONE ||
        (table_get(&table, address, &hit) &&
         (!rule_has(hit.value, RULE_SPECIAL) || rule_action(hit.value, false) == ACTION_OUTERMOST)))
        return false;
    return examine_frame(cursor);
}
