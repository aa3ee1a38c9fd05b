/* Checks that a cached value is not of code that has gone, once for each module in a walk. */
#ifndef UNSPOOL_WALK_GUARD_H
#define UNSPOOL_WALK_GUARD_H

#include "space/lookup.h"
#include "walk/rule.h"

/* As many as a cursor has room for. */
enum {
    CHECKED_MODULES = sizeof(void *) == 8 ? 32 : 4
};

/* The modules that a walk has found to be loaded. Their IDs mean those modules for as long as the
 * cache's floor stays the same. */
struct checked_modules {
    uint64_t floor;                /* 0 if there are none, and then `ids` need not be set. */
    uint16_t ids[CHECKED_MODULES]; /* By the ID, modulo the size. */
};

static ALWAYS_INLINE bool guard_is_checked(const struct checked_modules *checked, unsigned guard,
                                           uint64_t floor)
{
    return checked->floor == floor && checked->ids[guard % CHECKED_MODULES] == guard;
}

/* Tells whether a hit for `address` is still true, by what can be seen without a call. */
static ALWAYS_INLINE bool guard_holds(const unspool_space *space,
                                      const struct checked_modules *checked,
                                      const struct cache_hit *hit, uint64_t address, uint64_t floor)
{
    unsigned guard = rule_guard(hit->value);
    if (LIKELY(guard == GUARD_NONE))
        return true;
    return guard == GUARD_RANGE ? cache_range_holds(&space->cache, address, hit->stamp)
                                : guard_is_checked(checked, guard, floor);
}

/* Asks the backend about a module. `floor` is the cache's, from before the guard was read. */
bool guard_check_module(unspool_space *space, struct checked_modules *checked, unsigned guard,
                        uint64_t floor, enum module_use use);

/* Gets a value that is about `address` from whichever cache is in use, if it is still true. */
bool guarded_get(unspool_space *space, struct checked_modules *checked, enum module_use use,
                 uint64_t key, uint64_t address, struct cache_value *value);

/* Returns the guard for what a look-up found, or -1 if that must not be cached. */
int guard_for(const struct lookup *lookup);

#endif
