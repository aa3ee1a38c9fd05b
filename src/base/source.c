/* Reads sources, and fills regions from them chunk by chunk. */
#include "base/source.h"

#include "unspool/base.h"

enum {
    CHUNK_SIZE = 8 << 10
};

const struct source source_own_memory = {.size = UINTPTR_MAX};

int source_read(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
    if (!range_fits(offset, size, source->size))
        return UNSPOOL_ERROR_UNREADABLE;
    if (size == 0)
        return 0;
    if (source->read)
        return source->read(source, offset, buffer, size);
    memcpy(buffer, pointer_to(source->address + offset), size);
    return 0;
}

int region_open(struct region *region, const struct source *source, uint64_t offset, uint64_t size,
                struct arena *arena)
{
    *region = region_over(NULL, 0);
    if (!range_fits(offset, size, source->size))
        return UNSPOOL_ERROR_UNREADABLE;
    if (!source->read) {
        *region = region_over(pointer_to(source->address + offset), (size_t)size);
        return 0;
    }
    atomic_bool *filled = arena_allocate_array(arena, size / CHUNK_SIZE + 1, sizeof *filled);
    uint8_t *bytes = filled ? arena_allocate_array(arena, size, 1) : NULL;
    if (!bytes)
        return UNSPOOL_ERROR_NO_MEMORY;
    *region = (struct region){bytes, (size_t)size, filled, source, offset};
    return 0;
}

static bool is_filled(const struct region *region, size_t chunk)
{
    /* Acquire: pairs with the release in fill_chunks. */
    return atomic_load_explicit(&region->filled[chunk], memory_order_acquire);
}

/* Two threads may fill a chunk at once. They store the same bytes, so neither has to wait. */
static bool fill_chunks(const struct region *region, size_t first, size_t end)
{
    size_t offset = first * CHUNK_SIZE;
    size_t size = min_size(end * CHUNK_SIZE, region->size) - offset;
    if (source_read(region->source, region->offset + offset, region->bytes + offset, size) < 0)
        return false;
    for (size_t chunk = first; chunk < end; chunk++)
        atomic_store_explicit(&region->filled[chunk], true, memory_order_release);
    return true;
}

bool region_fill(const struct region *region, size_t offset, size_t size)
{
    size_t end = (offset + size + CHUNK_SIZE - 1) / CHUNK_SIZE;
    for (size_t chunk = offset / CHUNK_SIZE; chunk < end; chunk++) {
        size_t first = chunk;
        while (chunk < end && !is_filled(region, chunk))
            chunk++;
        if (chunk > first && !fill_chunks(region, first, chunk))
            return false;
    }
    return true;
}

const char *region_string(const struct region *region, uint64_t offset)
{
    for (uint64_t at = offset; at < region->size;) {
        struct reader in = region_reader(region, at, CHUNK_SIZE - at % CHUNK_SIZE);
        if (in.overrun)
            return NULL;
        if (memchr(in.at, 0, reader_left(&in)))
            return (const char *)region->bytes + offset;
        at += reader_left(&in);
    }
    return NULL;
}
