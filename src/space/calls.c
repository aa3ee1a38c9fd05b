/* The public calls on any address space and its cache. */
#include "os/trace_hook.h"
#include "space/overwrite.h"
#include "space/space.h"

void unspool_space_close(unspool_space *space)
{
    if (!space || space->is_local)
        return;
    space_free_modules(space);
    if (space->backend->close)
        space->backend->close(space);
    cache_destroy(&space->cache);
    arena_release(&space->arena);
}

unspool_arch unspool_space_arch(const unspool_space *space)
{
    return (unspool_arch)space->arch->machine;
}

int unspool_space_read(unspool_space *space, uint64_t address, void *buffer, size_t size)
{
    return source_read(&space->memory, address, buffer, size);
}

long unspool_space_read_string(unspool_space *space, uint64_t address, char *string, size_t size)
{
    return size > 0 ? source_read_string(&space->memory, address, string, size)
                    : UNSPOOL_ERROR_INVALID_ARGUMENT;
}

int unspool_space_module(unspool_space *space, uint64_t address, unspool_module *module)
{
    struct module *found;
    int error = space_find_module(space, address, USE_NAMES, &found);
    if (error)
        return error;
    const struct module_layout *layout = &found->layout;
    *module = (unspool_module){.path = module_path(found),
                               .start = layout->start,
                               .end = layout->end,
                               .bias = layout->bias};
    if (layout->build_id.size > 0 && module_has_own_build_id(found))
        module->build_id_size = layout->build_id.size;
    memcpy(module->build_id, layout->build_id.bytes, module->build_id_size);
    module_release(found);
    return 0;
}

void unspool_space_set_fallbacks(unspool_space *space, unsigned fallbacks)
{
    /* A memo holds the outcome of the fallbacks that were in force. */
    if (atomic_exchange(&space->fallbacks, fallbacks) != fallbacks && space->is_local)
        cache_invalidate(&space->cache);
}

void unspool_space_set_warning_handler(unspool_space *space, unspool_warning_handler *handler,
                                       void *data)
{
    space->warning_handler = handler;
    space->warning_data = data;
}

int unspool_cache_resize(unspool_space *space, size_t entries)
{
    int size = cache_resize(&space->cache, entries);
    if (size > 0 && space->is_local)
        trace_hook_call(TRACE_HOOK_CACHE_RESIZE, (uint64_t)size);
    return size;
}

void unspool_cache_flush(unspool_space *space)
{
    cache_invalidate(&space->cache);
    atomic_fetch_add_explicit(&space->cache.flushes, 1, memory_order_relaxed);
    if (space->is_local)
        trace_hook_call(TRACE_HOOK_CACHE_FLUSH, 0);
}

void unspool_cache_get_counters(const unspool_space *space, unspool_cache_counters *counters)
{
    const struct cache *cache = &space->cache;
    *counters = (unspool_cache_counters){
        .entries = UINT64_C(1) << atomic_load_explicit(&cache->order_limit, memory_order_relaxed),
        .misses = atomic_load_explicit(&cache->misses, memory_order_relaxed),
        .evictions = atomic_load_explicit(&cache->evictions, memory_order_relaxed),
        .flushes = atomic_load_explicit(&cache->flushes, memory_order_relaxed)};
}
