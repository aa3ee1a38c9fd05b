/* Makes a space for any target but this process. */
#include "cfi/sources.h"
#include "go/source.h"
#include "space/space.h"

/* That target may be for any CPU, and in any language. */
LINK_WITH(exidx_source);
LINK_WITH(go_source);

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
