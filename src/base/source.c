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

int source_read_number(const struct source *source, uint64_t offset, size_t size,
                       enum byte_order order, uint64_t *value)
{
    uint8_t bytes[sizeof *value];
    int error = source_read(source, offset, bytes, size);
    *value = error ? 0 : load_number(bytes, size, order);
    return error;
}

COLD long source_read_string(const struct source *source, uint64_t offset, char *string,
                             size_t size)
{
    /* The string may end just before a hole, so a piece divides every page size. */
    size_t piece = 256;
    size_t length = 0;
    while (length < size - 1) {
        uint64_t at = offset + length;
        size_t count = min_size(piece - (size_t)(at % piece), size - 1 - length);
        int error = source_read(source, at, string + length, count);
        if (error && piece == 1) {
            string[length] = '\0';
            return error;
        }
        if (error) {
            piece = 1; /* A file's segment can end anywhere. */
            continue;
        }
        const char *end = memchr(string + length, 0, count);
        if (end)
            return end - string;
        length += count;
    }
    string[length] = '\0';
    return (long)length;
}

COLD int region_open(struct region *region, const struct source *source, uint64_t offset,
                     uint64_t size, enum byte_order order, struct arena *arena)
{
    *region = (struct region){0};
    if (!range_fits(offset, size, source->size))
        return UNSPOOL_ERROR_UNREADABLE;
    if (!source->read) {
        *region = region_over(pointer_to(source->address + offset), (size_t)size, order);
        return 0;
    }
    atomic_bool *filled = arena_allocate_array(arena, size / CHUNK_SIZE + 1, sizeof *filled);
    uint8_t *bytes = filled ? arena_allocate_array(arena, size, 1) : NULL;
    if (!bytes)
        return UNSPOOL_ERROR_NO_MEMORY;
    *region = (struct region){bytes, (size_t)size, filled, source, offset, order};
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
