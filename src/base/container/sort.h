/* Sorting and searching by a 64-bit key, with no recursion. Async-signal-safe. */
#ifndef UNSPOOL_BASE_CONTAINER_SORT_H
#define UNSPOOL_BASE_CONTAINER_SORT_H

#include "base/container/vector.h"

struct pair {
    uint64_t key;
    uint64_t value;
};

/* Sorts by rising key, and keeps the order of equal ones. `scratch` has room for `count` / 2 pairs,
 * and stays untouched if the pairs are in order already. */
void pairs_sort(struct pair *pairs, size_t count, struct pair *scratch);

/* Returns how many of the sorted pairs have a key of at most `key`. */
size_t pairs_rank(const struct pair *pairs, size_t count, uint64_t key);

/* As pairs_rank, for a sorted table of any kind. */
static ALWAYS_INLINE size_t keys_rank(const void *table, size_t count,
                                      uint64_t (*key_at)(const void *table, size_t position),
                                      uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (key_at(table, middle) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* These work on a vector of struct pair. The first two return false if there is no memory. */
bool pair_add(struct vector *pairs, uint64_t key, uint64_t value, struct arena *arena);

/* Sorts, and keeps only the first of the pairs with one key. */
bool pairs_sort_unique(struct vector *pairs, struct arena *arena);

/* Returns the last of the sorted pairs with a key of at most `key`, or NULL. */
const struct pair *pairs_find(const struct vector *pairs, uint64_t key);

#endif
