/* Sorting and searching by a 64-bit key, with no allocation and no recursion. */
#ifndef UNSPOOL_BASE_SORT_H
#define UNSPOOL_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

struct pair {
    uint64_t key;
    uint64_t value;
};

/* Sorts by rising key, and keeps the order of equal ones. `scratch` has room for `count` / 2 pairs,
 * and stays untouched if the pairs are in order already. */
void pairs_sort(struct pair *pairs, size_t count, struct pair *scratch);

/* Returns how many of the sorted pairs have a key of at most `key`. */
size_t pairs_rank(const struct pair *pairs, size_t count, uint64_t key);

#endif
