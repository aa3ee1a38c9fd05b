/* What every address space does alike, and the public calls for it. */
#include "space/space.h"

#include "base/notice.h"

enum {
    WARNING_SIZE = 320,
    SUBJECT_LIMIT = 200
};

int space_read_memory(const struct source *source, uint64_t address, void *buffer, size_t size)
{
    unspool_space *space = CONTAINER_OF(source, unspool_space, memory);
    return space->backend->read(space, address, buffer, size);
}

static void *allocate_aligned(struct arena *arena, size_t size)
{
    char *bytes = arena_allocate(arena, size + CACHE_LINE_SIZE);
    return bytes ? bytes + (align_up((uintptr_t)bytes, CACHE_LINE_SIZE) - (uintptr_t)bytes) : NULL;
}

unspool_space *space_create(const struct space_backend *backend, const struct arch *arch,
                            size_t size)
{
    struct arena arena = {0};
    unspool_space *space = allocate_aligned(&arena, size);
    struct cache_storage *storage = allocate_aligned(&arena, sizeof *storage);
    if (!space || !storage) {
        arena_release(&arena);
        return NULL;
    }
    space->cache = (struct cache)CACHE_INITIALIZER(&space->cache, storage);
    space->arch = arch;
    space->backend = backend;
    space->memory = (struct source){.size = UINT64_MAX, .read = space_read_memory};
    space->return_address_mask = arch->return_address_mask;
    space->fallbacks = UNSPOOL_FALLBACK_ALL;
    space->arena = arena;
    return space;
}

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

void space_warn(const unspool_space *space, const char *subject, const char *problem)
{
    if (!space->warning_handler)
        return;
    char buffer[WARNING_SIZE];
    struct text message = text_over(buffer, sizeof buffer);
    /* The end of a long path says the most. */
    size_t length = strlen(subject);
    if (length > SUBJECT_LIMIT) {
        text_add(&message, "...");
        subject += length - SUBJECT_LIMIT;
    }
    text_add(&message, subject);
    text_add(&message, ": ");
    text_add(&message, problem);
    space->warning_handler(space->warning_data, buffer);
}

unspool_arch unspool_space_arch(const unspool_space *space)
{
    return (unspool_arch)space->arch->machine;
}

int unspool_space_read(unspool_space *space, uint64_t address, void *buffer, size_t size)
{
    return source_read(&space->memory, address, buffer, size);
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
                               .bias = layout->bias,
                               .build_id_size = layout->build_id.size};
    memcpy(module->build_id, layout->build_id.bytes, layout->build_id.size);
    module_release(found);
    return 0;
}

void unspool_space_set_fallbacks(unspool_space *space, unsigned fallbacks)
{
    atomic_store_explicit(&space->fallbacks, fallbacks, memory_order_relaxed);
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
        notice_post(NOTICE_CACHE_RESIZE, (uint64_t)size);
    return size;
}

void unspool_cache_flush(unspool_space *space)
{
    cache_invalidate(&space->cache);
    atomic_fetch_add_explicit(&space->cache.flushes, 1, memory_order_relaxed);
    if (space->is_local)
        notice_post(NOTICE_CACHE_FLUSH, 0);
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
