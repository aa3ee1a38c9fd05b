/* A hash table from numbers to pointers, in an arena. A zeroed struct is empty. */
#ifndef UNSPOOL_BASE_CONTAINER_MAP_H
#define UNSPOOL_BASE_CONTAINER_MAP_H

#include "base/arena.h"

#include <stdbool.h>

struct map_entry;

struct map {
    struct map_entry *entries;
    size_t capacity; /* A power of two. */
    size_t count;
};

/* Returns the value for `key`, or NULL. */
void *map_get(const struct map *map, uint64_t key);

/* Sets the value for `key`, which must not be NULL. Returns false if there is no memory. */
bool map_put(struct map *map, uint64_t key, void *value, struct arena *arena);

/* Takes out `key`, if it is there. */
void map_remove(struct map *map, uint64_t key);

#endif
