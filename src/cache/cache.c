/* The built-in cache: generations, filling, growth and resizing. */
#include "cache/cache.h"

#include "base/number.h"
#include "base/system.h"

enum {
    GROWTH_ORDER = 2,
    ENTRIES_PER_MISS = 3,
    /* An entry takes only GENERATION_STEP writes in one generation, so misses move the clock on. */
    MISSES_PER_GENERATION = 64,
    LARGE_TABLE_SIZE = UNSPOOL_CACHE_ENTRIES_MAX * sizeof(struct cache_entry),
};

/* Counts generations. It has 55 bits in a stamp: years of nothing but flushing. Starting at 1 puts
 * it among the data that the loader has touched already, which spares the first walk two page
 * faults. */
static _Alignas(CACHE_LINE_SIZE) _Atomic uint64_t cache_clock = 1;

#define LAST_TICK (STAMP_LIVE / GENERATION_STEP - 2)

/* Past the last tick, values get a generation below every new floor: the cache stops hitting rather
 * than wrap. */
uint64_t cache_generation(void)
{
    /* Acquire: pairs with advance_clock, so a miss of this generation sees what led to it. */
    uint64_t tick = atomic_load_explicit(&cache_clock, memory_order_acquire);
    return STAMP_LIVE + min_u64(tick, LAST_TICK) * GENERATION_STEP;
}

/* Returns a floor above every generation so far. */
static uint64_t advance_clock(void)
{
    uint64_t tick = atomic_fetch_add(&cache_clock, 1);
    return STAMP_LIVE + (min_u64(tick, LAST_TICK) + 1) * GENERATION_STEP;
}

static void raise_floor(_Atomic uint64_t *floor, uint64_t generation)
{
    uint64_t old = atomic_load(floor);
    while (old < generation && !atomic_compare_exchange_weak(floor, &old, generation))
        continue;
}

void cache_invalidate(struct cache *cache)
{
    raise_floor(&cache->floor, advance_clock());
}

void cache_invalidate_range(struct cache *cache, uint64_t start, uint64_t end)
{
    uint64_t generation = advance_clock();
    uint64_t first = start / CACHE_RANGE_GRANULE;
    uint64_t count = min_u64((end - 1) / CACHE_RANGE_GRANULE - first + 1, CACHE_RANGE_FLOORS);
    for (uint64_t i = 0; i < count; i++)
        raise_floor(&cache->storage->range_floors[(first + i) % CACHE_RANGE_FLOORS], generation);
    atomic_fetch_add(&cache->range_changes, 1);
}

bool cache_get(struct cache *cache, uint64_t key, struct cache_hit *hit)
{
    struct cache_table table = cache_view(cache);
    if (table_get(&table, key, hit))
        return true;
    return atomic_load_explicit(&cache->plugin, memory_order_relaxed) &&
           plugin_get(cache, key, hit) && hit->stamp >= table.floor;
}

uint64_t cache_begin_miss(struct cache *cache)
{
    uint64_t misses = atomic_fetch_add_explicit(&cache->misses, 1, memory_order_relaxed);
    if (misses % MISSES_PER_GENERATION == MISSES_PER_GENERATION - 1)
        advance_clock();
    return cache_generation();
}

/* Grows the table where it is, and takes its values along, before it can be crowded. */
static void grow_if_due(struct cache *cache)
{
    char *old = atomic_load_explicit(&cache->table, memory_order_relaxed);
    unsigned order = (uintptr_t)old % CACHE_LINE_SIZE;
    struct cache_set *sets = (struct cache_set *)(void *)(old - order);
    /* A limit from a resize under way may be meant for the large table. */
    size_t limit = min_size(atomic_load_explicit(&cache->order_limit, memory_order_relaxed),
                            CACHE_DEFAULT_ORDER);
    uint64_t misses = atomic_load_explicit(&cache->misses, memory_order_relaxed);
    if (sets == &cache->no_sets)
        atomic_compare_exchange_strong(&cache->table, &old,
                                       (char *)cache->storage->sets + CACHE_FIRST_ORDER);
    if (sets != cache->storage->sets || order >= limit || misses < (1U << order) / ENTRIES_PER_MISS)
        return;
    size_t new_order = min_size(order + GROWTH_ORDER, limit);
    if (!atomic_compare_exchange_strong(&cache->table, &old, (char *)sets + new_order))
        return;
    uint64_t floor = atomic_load(&cache->floor);
    struct cache_table from = table_of(sets, (size_t)1 << order, floor);
    struct cache_table to = table_of(sets, (size_t)1 << new_order, floor);
    table_copy(&from, &to);
}

static void put_in_table(struct cache *cache, uint64_t key, struct cache_value value,
                         uint64_t generation)
{
    grow_if_due(cache);
    struct cache_table table = cache_view(cache);
    /* A page that is read before it is written faults twice. */
    atomic_fetch_or_explicit(&table_set(&table, key, 0)->ways[0].second, 0, memory_order_relaxed);
    if (table_put(&table, key, value, generation))
        atomic_fetch_add_explicit(&cache->evictions, 1, memory_order_relaxed);
}

/* A discard that was under way at a fork never ends in the child. */
static bool is_being_discarded(struct cache *cache)
{
    int process = atomic_load(&cache->discarder);
    return process != 0 && (process == system_process_id() ||
                            !atomic_compare_exchange_strong(&cache->discarder, &process, 0));
}

void cache_put(struct cache *cache, uint64_t key, struct cache_value value, uint64_t generation)
{
    if (atomic_load(&cache->plugin) && plugin_put(cache, key, value, generation))
        return;
    /* Seq_cst: either flush_and_discard sees this writer, or this writer sees it. */
    atomic_fetch_add(&cache->writers, 1);
    if (!is_being_discarded(cache))
        put_in_table(cache, key, value, generation);
    atomic_fetch_sub(&cache->writers, 1);
}

/* The large table is reserved whole and never unmapped, so a reader needs no pin to use it. */
static struct cache_set *reserve_large_sets(struct cache *cache)
{
    struct cache_set *sets = atomic_load(&cache->large_sets);
    if (sets)
        return sets;
    struct cache_set *mapped = pages_map(LARGE_TABLE_SIZE);
    if (!mapped || atomic_compare_exchange_strong(&cache->large_sets, &sets, mapped))
        return mapped;
    pages_unmap(mapped, LARGE_TABLE_SIZE);
    return sets;
}

/* Flushes, and gives the pages of both tables back. Zeroing an entry unlocks it and resets its
 * stamp, so it needs all writers out, and a floor that no stamp from before has reached. If a
 * writer is in, the pages stay until the next resize: nobody waits. */
static void flush_and_discard(struct cache *cache)
{
    int nobody = 0;
    bool is_ours = atomic_compare_exchange_strong(&cache->discarder, &nobody, system_process_id());
    bool may_discard = is_ours && atomic_load(&cache->writers) == 0;
    cache_invalidate(cache);
    struct cache_set *large_sets = atomic_load(&cache->large_sets);
    if (may_discard)
        pages_discard(cache->storage->sets, sizeof cache->storage->sets);
    if (may_discard && large_sets)
        pages_discard(large_sets, LARGE_TABLE_SIZE);
    if (is_ours)
        atomic_store(&cache->discarder, 0);
}

int cache_resize(struct cache *cache, size_t entries)
{
    if (entries == 0 || entries > UNSPOOL_CACHE_ENTRIES_MAX)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    unsigned order = 0;
    while ((size_t)1 << order < entries)
        order++;
    bool is_large = order > CACHE_DEFAULT_ORDER;
    struct cache_set *sets = is_large ? reserve_large_sets(cache) : cache->storage->sets;
    if (!sets)
        return UNSPOOL_ERROR_NO_MEMORY;
    size_t first_order = is_large ? order : min_size(order, CACHE_FIRST_ORDER);
    /* Two racing calls may leave one's limit with the other's table. Any pair is a valid cache. */
    atomic_store(&cache->order_limit, order);
    atomic_store(&cache->table, (char *)sets + first_order);
    flush_and_discard(cache);
    return 1 << order;
}

void cache_destroy(struct cache *cache)
{
    const unspool_cache *plugin = atomic_load(&cache->plugin);
    if (plugin && plugin->release)
        plugin->release(plugin->data);
    struct cache_set *large_sets = atomic_load(&cache->large_sets);
    if (large_sets)
        pages_unmap(large_sets, LARGE_TABLE_SIZE);
}
