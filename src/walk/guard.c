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

/* Returns true if nothing has been loaded since addresses were last cached as vacant. If something
 * has, it forgets them, and with them every other value. */
static bool renew_vacancies(unspool_space *space, uint64_t epoch)
{
    uint64_t old = atomic_load(&space->vacancy_epoch);
    if (old == epoch)
        return epoch != 0;
    if (old != 0)
        cache_invalidate(&space->cache);
    atomic_store(&space->vacancy_epoch, epoch);
    return false;
}

static uint64_t epoch_of(const unspool_space *space)
{
    return space->backend->loader_epoch ? space->backend->loader_epoch() : 0;
}

/* The first look-up in an epoch may have begun before it, so that one is made again. */
static NOINLINE int guard_for_vacancy(unspool_space *space, uint64_t address)
{
    uint64_t epoch = epoch_of(space);
    if (epoch == 0 || renew_vacancies(space, epoch))
        return epoch ? GUARD_VACANT : -1;
    struct module *module;
    int error = space_find_module(space, address, USE_FRAME, &module);
    if (!error)
        module_release(module);
    return error == UNSPOOL_ERROR_NOT_FOUND ? GUARD_VACANT : -1;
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
    if (guard == GUARD_VACANT)
        return cache_range_holds(&space->cache, address, hit.stamp) &&
               renew_vacancies(space, epoch_of(space)) && floor_of(space) == floor;
    return guard_holds(space, checked, &hit, address, floor) ||
           (guard != GUARD_RANGE && guard_check_module(space, checked, guard, floor, use));
}

int guard_for(const struct lookup *lookup)
{
    const struct module *module = lookup->query.module;
    if (!lookup->is_settled)
        return -1;
    if (module && module->lifetime != MODULE_LASTING)
        return module->lifetime == MODULE_CHECKED ? module->id : -1;
    if (lookup->is_generated)
        return GUARD_RANGE;
    return module ? GUARD_NONE : guard_for_vacancy(lookup->space, lookup->query.rules.address);
}
