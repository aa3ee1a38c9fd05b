/* The writer's side of the table. */
#include "cache/table.h"

static uint64_t stamp_of(const struct cache_entry *entry)
{
    return atomic_load_explicit(&entry->stamp, memory_order_relaxed);
}

static bool has_key(const struct cache_entry *entry, uint64_t key)
{
    return atomic_load_explicit(&entry->key, memory_order_relaxed) == key;
}

/* An entry is spare if it is flushed, or was left where its key no longer leads by a resize. */
static bool is_spare(const struct cache_table *table, const struct cache_set *set,
                     const struct cache_entry *entry)
{
    uint64_t stamp = stamp_of(entry);
    uint64_t key = atomic_load_explicit(&entry->key, memory_order_relaxed);
    return stamp != STAMP_LOCKED && (stamp < table->floor || table_set(table, key) != set);
}

/* Takes the entry that has the key, else a spare one, else either. */
static struct cache_entry *choose_entry(const struct cache_table *table, uint64_t key)
{
    struct cache_set *set = table_set(table, key);
    struct cache_entry *ways = set->ways;
    if (table->has_one_way)
        return &ways[0];
    for (unsigned way = 0; way < CACHE_WAYS; way++)
        if (has_key(&ways[way], key) && stamp_of(&ways[way]) != STAMP_LOCKED)
            return &ways[way];
    for (unsigned way = 0; way < CACHE_WAYS; way++)
        if (is_spare(table, set, &ways[way]))
            return &ways[way];
    /* The stamps change with each write, so three keys in one set cannot settle into always
     * evicting the next one needed, as they would if the oldest went. */
    return &ways[hash_word(stamp_of(&ways[0]), stamp_of(&ways[1])) % CACHE_WAYS];
}

bool table_would_evict(const struct cache_table *table, uint64_t key)
{
    const struct cache_entry *entry = choose_entry(table, key);
    return !is_spare(table, table_set(table, key), entry) && !has_key(entry, key);
}

static void entry_write(struct cache_entry *entry, uint64_t key, struct cache_value value,
                        uint64_t generation)
{
    uint64_t old = stamp_of(entry);
    uint64_t stamp = old < generation ? generation : old + 1;
    /* The stamp must grow without claiming a later generation than the value has. Acquire: pairs
     * with the last writer's release, so that our words replace theirs. */
    if (old == STAMP_LOCKED || stamp - generation >= GENERATION_STEP ||
        !atomic_compare_exchange_strong_explicit(&entry->stamp, &old, STAMP_LOCKED,
                                                 memory_order_acquire, memory_order_relaxed))
        return;
    /* Release: each pairs with a load in entry_read. */
    atomic_store_explicit(&entry->key, key, memory_order_release);
    atomic_store_explicit(&entry->first, value.first, memory_order_release);
    atomic_store_explicit(&entry->second, value.second, memory_order_release);
    atomic_store_explicit(&entry->stamp, stamp, memory_order_release);
}

void table_put(const struct cache_table *table, uint64_t key, struct cache_value value,
               uint64_t generation)
{
    if (generation >= table->floor)
        entry_write(choose_entry(table, key), key, value, generation);
}

static void copy_entry(const struct cache_entry *entry, const struct cache_set *set,
                       const struct cache_table *to)
{
    struct cache_value value;
    uint64_t key = atomic_load_explicit(&entry->key, memory_order_relaxed);
    uint64_t stamp = entry_read(entry, key, to->floor, &value);
    if (stamp && table_set(to, key) != set)
        table_put(to, key, value, generation_of(stamp));
}

void table_copy(const struct cache_table *from, const struct cache_table *to)
{
    for (size_t index = 0; index <= from->mask / sizeof *from->sets; index++)
        for (unsigned way = 0; way < CACHE_WAYS; way++)
            copy_entry(&from->sets[index].ways[way], &from->sets[index], to);
}
