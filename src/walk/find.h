/* The first half of a step: from an address to its rule. It depends on no register. */
#ifndef UNSPOOL_WALK_FIND_H
#define UNSPOOL_WALK_FIND_H

#include "walk/guard.h"

/* Makes the rule from the tables, and offers it to the cache. Returns 1 if it may be kept, 0 if it
 * is good only for now, or a negative unspool_error. `probed` is as for lookup_usual_row. */
int rule_compute(unspool_space *space, uint64_t address, enum module_use use, uint16_t *probed,
                 struct cache_value *rule);

/* As rule_compute, but only by the shortcut, which takes little stack. Returns
 * UNSPOOL_ERROR_UNSUPPORTED if that will not do. */
int rule_compute_usual(unspool_space *space, uint64_t address, enum module_use use,
                       uint16_t *probed, struct cache_value *rule);

/* As rule_compute, but it tries the cache first. */
int rule_find(unspool_space *space, struct checked_modules *checked, uint64_t address,
              enum module_use use, struct cache_value *rule);

/* Tells whether `pc` is in code and comes after a call, or starts a signal trampoline. */
bool is_return_site(unspool_space *space, struct checked_modules *checked, uint64_t pc);

#endif
