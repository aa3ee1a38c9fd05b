/* Address ranges that do not overlap, each with a value. As with mmap, a new range replaces what it
 * covers. Each operation takes logarithmic time for each range that it meets. */
#ifndef UNSPOOL_REMOTE_RANGES_H
#define UNSPOOL_REMOTE_RANGES_H

#include <stddef.h>
#include <stdint.h>

/* A range that is cut in two has its value copied, so a value holds no pointer into itself and owns
 * nothing. */
struct range {
    uint64_t start;
    uint64_t end;
    size_t value_size;
    _Alignas(8) unsigned char value[];
};

/* A zeroed struct is empty. */
struct ranges {
    void *root;
};

/* Adds a range that is not empty. Returns its value, to be filled in, or NULL if memory is short.
 */
void *ranges_put(struct ranges *ranges, uint64_t start, uint64_t end, size_t value_size);

/* Returns 0, or UNSPOOL_ERROR_NO_MEMORY, in which case more may have gone than was asked. */
int ranges_cut(struct ranges *ranges, uint64_t start, uint64_t end);

/* Returns any range that overlaps [start, end), or NULL. */
struct range *ranges_overlap(const struct ranges *ranges, uint64_t start, uint64_t end);

/* Returns the lowest range that ends after `address`, or NULL. */
struct range *ranges_next(const struct ranges *ranges, uint64_t address);

/* Returns the highest range that starts before `address`, or NULL. */
struct range *ranges_previous(const struct ranges *ranges, uint64_t address);

static inline struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    return ranges_overlap(ranges, address, address + 1);
}

static inline void *range_value(struct range *range)
{
    return range ? range->value : NULL;
}

void ranges_clear(struct ranges *ranges);

#endif
