/* Chooses guards for values, and checks them. */
#include "walk/guard.h"

static uint64_t floor_of(const unspool_space *space)
{
    return atomic_load_explicit(&space->cache.floor, memory_order_acquire);
}

bool guard_check_module(unspool_space *space, struct checked_modules *checked, unsigned guard,
                        uint64_t floor, enum module_use use)
{
    /* A slot is reused only after a flush, so an unchanged floor means we checked the right module.
     */
    if (!space_module_is_current(space, guard, use) || floor_of(space) != floor)
        return false;
    if (checked->floor != floor)
        memset(checked->ids, 0, sizeof checked->ids);
    checked->ids[guard % CHECKED_MODULES] = (uint16_t)guard;
    checked->floor = floor;
    return true;
}

bool guarded_get(unspool_space *space, struct checked_modules *checked, enum module_use use,
                 uint64_t key, uint64_t address, struct cache_value *value)
{
    uint64_t floor = floor_of(space);
    struct cache_hit hit;
    if (!cache_get(&space->cache, key, &hit))
        return false;
    *value = hit.value;
    unsigned guard = rule_guard(hit.value);
    return guard_holds(space, checked, &hit, address, floor) ||
           (guard != GUARD_RANGE && guard_check_module(space, checked, guard, floor, use));
}

int guard_for(const struct lookup *lookup)
{
    const struct module *module = lookup->module;
    if (!lookup->is_settled)
        return -1;
    if (module && module->lifetime != MODULE_LASTING)
        return module->lifetime == MODULE_CHECKED ? module->id : -1;
    if (lookup->is_generated)
        return GUARD_RANGE;
    return module ? GUARD_NONE : -1;
}
