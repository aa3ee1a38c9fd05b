/* Open addressing with linear probing, at most three quarters full. */
#include "base/container/map.h"

#include "base/hash.h"

enum {
    FIRST_CAPACITY = 8
};

struct map_entry {
    uint64_t key;
    void *value; /* NULL if the entry is free. */
};

static struct map_entry *entry_find(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = (size_t)hash_word(0, key) & mask;
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static bool map_grow(struct map *map, struct arena *arena)
{
    struct map larger = {.capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY};
    larger.entries = arena_allocate_array(arena, larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            *entry_find(&larger, map->entries[i].key) = map->entries[i];
    larger.count = map->count;
    *map = larger;
    return true;
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count > 0 ? entry_find(map, key)->value : NULL;
}

bool map_put(struct map *map, uint64_t key, void *value, struct arena *arena)
{
    if (map->count >= map->capacity / 4 * 3 && !map_grow(map, arena))
        return false;
    struct map_entry *entry = entry_find(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
    return true;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t at = (size_t)(entry_find(map, key) - map->entries);
    map->entries[at].value = NULL;
    map->count--;
    /* A search stops at a free entry, so the rest of the run must find its places again. */
    while (map->entries[at = (at + 1) & (map->capacity - 1)].value) {
        const struct map_entry moved = map->entries[at];
        map->entries[at].value = NULL;
        *entry_find(map, moved.key) = moved;
    }
}
