/* The general step, and those parts of it that leave the cursor where it is. */
#ifndef UNSPOOL_WALK_STEP_H
#define UNSPOOL_WALK_STEP_H

#include "walk/caller.h"
#include "walk/find.h"

static inline int step_find_rule(struct cursor *cursor, struct cache_value *rule)
{
    return rule_find(cursor->memory.space, &cursor->checked, cursor_lookup_address(cursor),
                     memory_module_use(&cursor->memory), rule);
}

/* A trampoline that no table describes is a fallback, and may be switched off. */
static inline unsigned step_choose_action(const struct cursor *cursor, struct cache_value rule,
                                          uint8_t *fallback)
{
    unsigned action = rule_action(rule, cursor->provenance.is_interrupted);
    if (action < ACTION_TRAMPOLINE || rule_is_described_signal_frame(rule))
        return action;
    if (!(cursor->fallbacks & UNSPOOL_FALLBACK_TRAMPOLINE))
        return ACTION_NO_DATA;
    *fallback = UNSPOOL_FALLBACK_TRAMPOLINE;
    return action;
}

struct cache_value step_find_inferred(struct cursor *cursor, struct cache_value rule);

/* Fills `caller`, whose `inferred` is set. Returns as the functions of caller.h do. */
int step_find_caller(struct cursor *cursor, struct cache_value rule, struct caller *caller);

/* Takes any step at all. unspool_step is a shortcut through it. */
int step_in_general(struct cursor *cursor);

#endif
