/* The parts of the table that are not on a hot path: mostly the writer's. */
#include "cache/table.h"

NOINLINE bool table_find(const struct cache_table *table, uint64_t key, struct cache_hit *hit)
{
    return table_get(table, key, hit);
}

static uint64_t stamp_of(const struct cache_entry *entry)
{
    return atomic_load_explicit(&entry->stamp, memory_order_relaxed);
}

static bool has_key(const struct cache_entry *entry, uint64_t key)
{
    return atomic_load_explicit(&entry->key, memory_order_relaxed) == key;
}

static bool leads_to(const struct cache_table *table, uint64_t key, const struct cache_entry *entry)
{
    for (unsigned probe = 0; probe < CACHE_PROBES; probe++)
        if ((uintptr_t)entry - (uintptr_t)table_set(table, key, probe) < sizeof *table->sets)
            return true;
    return false;
}

/* An entry is spare if it is flushed, or a resize left it where its key no longer leads. */
static bool is_spare(const struct cache_table *table, const struct cache_entry *entry)
{
    uint64_t stamp = stamp_of(entry);
    uint64_t key = atomic_load_explicit(&entry->key, memory_order_relaxed);
    return stamp != STAMP_LOCKED && (stamp < table->floor || !leads_to(table, key, entry));
}

/* A key's entries, in the order that table_get prefers them. */
static struct cache_entry *candidate(const struct cache_table *table, uint64_t key, unsigned index)
{
    return &table_set(table, key, index / CACHE_WAYS)->ways[CACHE_WAYS - 1 - index % CACHE_WAYS];
}

/* Takes the first entry that has the key or is spare, else any. That may hide an older value for
 * the key further on, which is still as true as its stamp says. */
static struct cache_entry *choose_entry(const struct cache_table *table, uint64_t key)
{
    unsigned count = table->has_one_way ? 1 : CACHE_PROBES * CACHE_WAYS;
    uint64_t noise = key;
    for (unsigned index = 0; index < count; index++) {
        struct cache_entry *entry = candidate(table, key, index);
        if ((has_key(entry, key) && stamp_of(entry) != STAMP_LOCKED) || is_spare(table, entry))
            return entry;
        noise += stamp_of(entry);
    }
    /* The stamps change with each write, so a few keys too many cannot settle into always evicting
     * the next one needed, as they would if the oldest went. */
    return candidate(table, key, (unsigned)(hash_word(0, noise) >> 32) % count);
}

static bool entry_write(struct cache_entry *entry, uint64_t key, struct cache_value value,
                        uint64_t generation)
{
    uint64_t old = stamp_of(entry);
    uint64_t stamp = old < generation ? generation : old + 1;
    /* The stamp must grow without claiming a later generation than the value has. Acquire: pairs
     * with the last writer's release, so that our words replace theirs. */
    if (old == STAMP_LOCKED || stamp - generation >= GENERATION_STEP ||
        !atomic_compare_exchange_strong_explicit(&entry->stamp, &old, STAMP_LOCKED,
                                                 memory_order_acquire, memory_order_relaxed))
        return false;
    /* Release: each pairs with a load in entry_read. */
    atomic_store_explicit(&entry->key, key, memory_order_release);
    atomic_store_explicit(&entry->first, value.first, memory_order_release);
    atomic_store_explicit(&entry->second, value.second, memory_order_release);
    atomic_store_explicit(&entry->stamp, stamp, memory_order_release);
    return true;
}

bool table_put(const struct cache_table *table, uint64_t key, struct cache_value value,
               uint64_t generation)
{
    if (generation < table->floor)
        return false;
    struct cache_entry *entry = choose_entry(table, key);
    bool evicts = !has_key(entry, key) && !is_spare(table, entry);
    return entry_write(entry, key, value, generation) && evicts;
}

static void copy_entry(const struct cache_entry *entry, const struct cache_table *to)
{
    struct cache_hit hit, present;
    uint64_t key = atomic_load_explicit(&entry->key, memory_order_relaxed);
    if (entry_read(entry, key, to->floor, &hit) && !table_find(to, key, &present))
        table_put(to, key, hit.value, generation_of(hit.stamp));
}

void table_copy(const struct cache_table *from, const struct cache_table *to)
{
    for (size_t index = 0; index <= from->mask / sizeof *from->sets; index++)
        for (unsigned way = 0; way < CACHE_WAYS; way++)
            copy_entry(&from->sets[index].ways[way], to);
}
