/* Grows and copies vectors. */
#include "base/container/vector.h"

#include "base/number.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 4
};

static void *items_copy(const struct vector *vector, uint64_t capacity, size_t item_size,
                        struct arena *arena)
{
    void *items = arena_allocate_array(arena, capacity, item_size);
    if (items && vector->count > 0)
        memcpy(items, vector->items, vector->count * item_size);
    return items;
}

bool vector_reserve(struct vector *vector, size_t capacity, size_t item_size, struct arena *arena)
{
    if (capacity <= vector->capacity)
        return true;
    uint64_t larger = max_u64(max_u64(capacity, FIRST_CAPACITY), 2 * (uint64_t)vector->capacity);
    void *items = items_copy(vector, larger, item_size, arena);
    if (!items)
        return false;
    vector->items = items;
    vector->capacity = (size_t)larger;
    return true;
}

void *vector_copy(const struct vector *vector, size_t item_size, struct arena *arena)
{
    return items_copy(vector, vector->count, item_size, arena);
}
