/* A growing array in an arena. Async-signal-safe. A zeroed struct is empty. */
#ifndef UNSPOOL_BASE_CONTAINER_VECTOR_H
#define UNSPOOL_BASE_CONTAINER_VECTOR_H

#include "base/arena.h"
#include "base/compiler.h"

#include <stdbool.h>

/* Growing moves the items. Their old memory stays in the arena, which at most doubles the cost. */
struct vector {
    void *items;
    size_t count;
    size_t capacity;
};

/* A struct vector whose items have a type. */
#define VECTOR_OF(type)                                                                            \
    union {                                                                                        \
        struct vector vector;                                                                      \
        struct {                                                                                   \
            __typeof__(type) *items;                                                               \
            size_t count;                                                                          \
        };                                                                                         \
    }

/* Makes room for `capacity` items in all. Returns false if there is no memory. */
bool vector_reserve(struct vector *vector, size_t capacity, size_t item_size, struct arena *arena);

/* Adds one item, for the caller to fill. Returns it, or NULL if there is no memory. */
static inline void *vector_add(struct vector *vector, size_t item_size, struct arena *arena)
{
    if (UNLIKELY(vector->count == vector->capacity) &&
        !vector_reserve(vector, vector->count + 1, item_size, arena))
        return NULL;
    return (char *)vector->items + item_size * vector->count++;
}

/* Returns a copy of the items with no room to spare, or NULL if there is no memory. */
void *vector_copy(const struct vector *vector, size_t item_size, struct arena *arena);

#endif
