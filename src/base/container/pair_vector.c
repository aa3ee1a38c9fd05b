/* Vectors of pairs, as sorted maps. */
#include "base/container/sort.h"

bool pair_add(struct vector *pairs, uint64_t key, uint64_t value, struct arena *arena)
{
    struct pair *pair = vector_add(pairs, sizeof *pair, arena);
    if (pair)
        *pair = (struct pair){key, value};
    return pair != NULL;
}

bool pairs_sort_unique(struct vector *pairs, struct arena *arena)
{
    size_t count = pairs->count;
    if (!vector_reserve(pairs, count + count / 2 + 1, sizeof(struct pair), arena))
        return false;
    struct pair *items = pairs->items;
    pairs_sort(items, count, items + count);
    pairs->count = 0;
    for (size_t i = 0; i < count; i++)
        if (pairs->count == 0 || items[i].key != items[pairs->count - 1].key)
            items[pairs->count++] = items[i];
    return true;
}

const struct pair *pairs_find(const struct vector *pairs, uint64_t key)
{
    size_t rank = pairs_rank(pairs->items, pairs->count, key);
    return rank > 0 ? (const struct pair *)pairs->items + rank - 1 : NULL;
}
