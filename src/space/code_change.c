/* Keeps the cache true as generated code comes and goes. */
#include "space/code.h"

static bool is_in_module(unspool_space *space, uint64_t address)
{
    struct module *module;
    int error = space_find_module(space, address, USE_FRAME, &module);
    if (!error)
        module_release(module);
    return error != UNSPOOL_ERROR_NOT_FOUND;
}

void space_code_added(unspool_space *space, uint64_t start, uint64_t end)
{
    if (is_in_module(space, start) || is_in_module(space, end - 1))
        cache_invalidate(&space->cache);
    else if (atomic_load(&space->vacancy_epoch) != 0)
        cache_invalidate_range(&space->cache, start, end);
}

void space_code_removed(unspool_space *space, uint64_t start, uint64_t end)
{
    cache_invalidate_range(&space->cache, start, end);
}
