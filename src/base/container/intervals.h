/* A table of address ranges, which may nest, searched by address. Async-signal-safe.
 *
 * Sorting costs more than a few scans, and most tables are asked once. So a table is scanned until
 * the scans have cost what a sort would, and only then sorted. A zeroed struct is empty. */
#ifndef UNSPOOL_BASE_CONTAINER_INTERVALS_H
#define UNSPOOL_BASE_CONTAINER_INTERVALS_H

#include "base/container/vector.h"

struct interval {
    uint64_t start;
    uint64_t end;
    uint64_t value;
};

struct intervals {
    struct vector all;   /* Of struct interval, in the order added. Add to it at any time. */
    struct vector order; /* Of struct pair: an index of the first `sorted` intervals, by start. */
    size_t sorted;
    uint64_t scanned; /* Intervals looked at one by one since the last sort. */
};

/* Adds to a vector of struct interval; `start` is below `end`. Returns false if there is no memory.
 */
static inline bool interval_add(struct vector *vector, uint64_t start, uint64_t end, uint64_t value,
                                struct arena *arena)
{
    struct interval *interval = vector_add(vector, sizeof *interval, arena);
    if (interval)
        *interval = (struct interval){start, end, value};
    return interval != NULL;
}

/* Sorts the table now. Returns false if there is no memory; it can still be searched. */
bool intervals_sort(struct intervals *table, struct arena *arena);

/* Returns the interval that holds `address`, or NULL. Of several, it is the one that starts last,
 * then the longest, then the first added. This writes nothing, so threads may share a table. */
const struct interval *intervals_search(const struct intervals *table, uint64_t address);

/* As intervals_search, but sorts the table when that has come to pay. */
const struct interval *intervals_find(struct intervals *table, uint64_t address,
                                      struct arena *arena);

/* As intervals_search, among the intervals added at position `first` and later. */
const struct interval *intervals_scan(const struct intervals *table, size_t first,
                                      uint64_t address);

#endif
