/* Bytes to parse, wherever they are: in memory, in a file or in another process.
 *
 * A parser never points into a mapped file, which faults if the file is truncated. It points into a
 * region: a private copy of part of a source, filled as it is used. Regions are lock-free and
 * async-signal-safe if their source is. */
#ifndef UNSPOOL_BASE_SOURCE_H
#define UNSPOOL_BASE_SOURCE_H

#include "base/arena.h"
#include "base/number.h"
#include "base/reader.h"

#include <stdatomic.h>

/* To make a new kind, embed this in a struct and set `read`. */
struct source {
    uint64_t size;
    /* Copies a range that is within `size`. Returns 0 or a negative unspool_error. NULL if the
     * bytes can be used in place, at `address`. */
    int (*read)(const struct source *source, uint64_t offset, void *buffer, size_t size);
    uintptr_t address;
};

struct region {
    uint8_t *bytes;
    size_t size;
    atomic_bool *filled; /* By chunk. NULL if every byte is there. */
    const struct source *source;
    uint64_t offset; /* In the source. */
    enum byte_order order;
};

/* This process's memory by address, read in place: only for what is sure to be readable. */
extern const struct source source_own_memory;

/* Makes a source of bytes that stay readable. */
static inline struct source source_over(const void *bytes, size_t size)
{
    return (struct source){.size = size, .address = (uintptr_t)bytes};
}

/* Returns 0, UNSPOOL_ERROR_UNREADABLE if the range is outside the source, or what `read` does. */
int source_read(const struct source *source, uint64_t offset, void *buffer, size_t size);

/* Reads an unsigned number of at most 8 bytes. Returns as source_read does, with 0 on failure. */
int source_read_number(const struct source *source, uint64_t offset, size_t size,
                       enum byte_order order, uint64_t *value);

/* Copies the string at `offset`, cut short if need be, and terminates it; `size` is at least 1.
 * Returns its length, or what source_read does if it runs into bytes that cannot be read. */
long source_read_string(const struct source *source, uint64_t offset, char *string, size_t size);

/* Makes a region of bytes that stay readable. */
static inline struct region region_over(const void *bytes, size_t size, enum byte_order order)
{
    return (struct region){.bytes = (uint8_t *)bytes, .size = size, .order = order};
}

/* Makes a region that lasts as long as `source` and `arena` do. It reads nothing yet. Returns 0,
 * UNSPOOL_ERROR_UNREADABLE if the range is outside the source, or UNSPOOL_ERROR_NO_MEMORY. */
int region_open(struct region *region, const struct source *source, uint64_t offset, uint64_t size,
                enum byte_order order, struct arena *arena);

/* Makes a reader of a whole range, which lasts as a region would. Returns as region_open does. */
int source_reader(const struct source *source, uint64_t offset, uint64_t size,
                  enum byte_order order, struct arena *arena, struct reader *in);

/* The slow half of region_view. */
bool region_fill(const struct region *region, size_t offset, size_t size);

/* Returns a range's bytes, or NULL if it is outside the region or cannot be read. */
static inline const uint8_t *region_view(const struct region *region, uint64_t offset,
                                         uint64_t size)
{
    if (!range_fits(offset, size, region->size) || !region->bytes)
        return NULL;
    if (region->filled && !region_fill(region, (size_t)offset, (size_t)size))
        return NULL;
    return region->bytes + offset;
}

/* Returns a reader of `size` bytes at `offset`, or of fewer if the region ends first. If there is
 * no such offset or they cannot be read, it has already overrun. */
static inline struct reader region_reader(const struct region *region, uint64_t offset,
                                          uint64_t size)
{
    size = min_u64(size, region->size - min_u64(offset, region->size));
    return reader_over(region_view(region, offset, size), (size_t)size, region->order);
}

/* Returns the NUL-terminated string at `offset`, or NULL. */
const char *region_string(const struct region *region, uint64_t offset);

#endif
