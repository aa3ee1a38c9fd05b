/* The second half of a step, for all but the hot path: ways to work out the caller's frame.
 *
 * Each fills a `struct caller` that starts as a copy of the cursor's registers, and returns 1, 0
 * for the outermost frame, or a negative unspool_error. The cursor moves only after that. */
#ifndef UNSPOOL_WALK_CALLER_H
#define UNSPOOL_WALK_CALLER_H

#include "walk/cursor.h"

struct caller {
    struct registers registers;
    struct provenance provenance;
    uint64_t cfa;
    uint64_t signal_context; /* If returning through the trampoline would restore it, or else 0. */
    bool is_vouched_for;
    uint8_t flags; /* CURSOR_* flags to add. */
};

/* Reads a register of the cursor's own frame, and notes if a sparse cursor lacks it. */
int cursor_read(struct cursor *cursor, unsigned slot, uint64_t *value);

/* Takes the caller's pc from memory. Returns 0 or a negative unspool_error. */
int caller_load_pc(struct cursor *cursor, struct caller *caller, uint64_t address);

int caller_by_rule(struct cursor *cursor, struct cache_value rule, struct caller *caller);

/* Looks the frame up again, and applies its whole row or runs its hook. */
int caller_by_lookup(struct cursor *cursor, struct caller *caller);
int caller_by_row(struct cursor *cursor, const struct lookup *lookup, struct caller *caller);

int caller_by_trampoline(struct cursor *cursor, const struct trampoline *trampoline,
                         struct caller *caller);

/* For code that is declared to keep a frame record. */
int caller_by_declaration(struct cursor *cursor, bool is_at_edge, struct caller *caller);

/* For code of which nothing is known but the rule's facts. */
int caller_by_fallback(struct cursor *cursor, unsigned facts, struct caller *caller);

#endif
