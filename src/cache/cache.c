/* The built-in cache: generations, filling and growth. */
#include "cache/cache.h"

#include "base/number.h"
#include "os/system.h"

/* A static program has these only if it can set a cache of its own. It may still be handed a
 * space that has one, by a shared library such as the drop-in. */
#pragma weak plugin_get
#pragma weak plugin_put

enum {
    /* A smaller table grows fourfold. From here on, fresh pages cost more than copying does. */
    DOUBLING_ORDER = 11,
    ENTRIES_PER_MISS = 3,
    /* An entry takes only GENERATION_STEP writes in one generation, so misses move the clock on. */
    MISSES_PER_GENERATION = 64,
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

uint64_t cache_begin_miss(struct cache *cache)
{
    uint64_t misses = atomic_fetch_add_explicit(&cache->misses, 1, memory_order_relaxed);
    if (misses % MISSES_PER_GENERATION == MISSES_PER_GENERATION - 1)
        advance_clock();
    return cache_generation();
}

void cache_count_recall(struct cache *cache)
{
    atomic_fetch_add_explicit(&cache->recalls, 1, memory_order_relaxed);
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
    uint64_t misses = atomic_load_explicit(&cache->misses, memory_order_relaxed) +
                      atomic_load_explicit(&cache->recalls, memory_order_relaxed);
    if (sets == &cache->no_sets)
        atomic_compare_exchange_strong(&cache->table, &old,
                                       (char *)cache->storage->sets + CACHE_FIRST_ORDER);
    if (sets != cache->storage->sets || order >= limit || misses < (1U << order) / ENTRIES_PER_MISS)
        return;
    size_t new_order = min_size(order + (order < DOUBLING_ORDER ? 2U : 1U), limit);
    if (!atomic_compare_exchange_strong(&cache->table, &old, (char *)sets + new_order))
        return;
    uint64_t floor = atomic_load(&cache->floor);
    struct cache_table from = table_of(sets, (size_t)1 << order, floor);
    struct cache_table to = table_of(sets, (size_t)1 << new_order, floor);
    /* A page that is read before it is written faults twice, and a few hundred faults would show.
     */
    pages_populate((char *)sets + from.mask + sizeof *sets, to.mask - from.mask);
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

static void keep(struct cache *cache, uint64_t key, struct cache_value value, uint64_t generation)
{
    /* Seq_cst: either flush_and_discard sees this writer, or this writer sees it. */
    atomic_fetch_add(&cache->writers, 1);
    if (!is_being_discarded(cache))
        put_in_table(cache, key, value, generation);
    atomic_fetch_sub(&cache->writers, 1);
}

bool cache_put(struct cache *cache, uint64_t key, struct cache_value value, uint64_t generation)
{
    enum plugin_kind kind = cache_plugin_kind(cache);
    if (kind == PLUGIN_ABSENT || kind == PLUGIN_BY_BUILD_ID) {
        keep(cache, key, value, generation);
        return true;
    }
    const unspool_rule rule = {
        {[RULE_FIRST] = value.first, [RULE_SECOND] = value.second, [RULE_GENERATION] = generation}};
    if (plugin_put)
        plugin_put(cache, PLUGIN_BY_ADDRESS, key, &rule);
    return false;
}

/* A value carries its generation, so the table's copy is exactly as true as the user's. */
static NOINLINE bool recall(struct cache *cache, uint64_t key, uint64_t floor,
                            struct cache_hit *hit)
{
    unspool_rule rule = {{0}};
    if (!plugin_get || !plugin_get(cache, PLUGIN_BY_ADDRESS, key, &rule))
        return false;
    *hit = (struct cache_hit){{rule.opaque[RULE_FIRST], rule.opaque[RULE_SECOND]},
                              generation_of(rule.opaque[RULE_GENERATION])};
    if (hit->stamp < floor || hit->stamp > cache_generation())
        return false;
    cache_count_recall(cache);
    keep(cache, key, hit->value, hit->stamp);
    return true;
}

bool cache_get(struct cache *cache, uint64_t key, struct cache_hit *hit)
{
    struct cache_table table = cache_view(cache);
    return table_find(&table, key, hit) ||
           (cache_plugin_kind(cache) == PLUGIN_BY_ADDRESS && recall(cache, key, table.floor, hit));
}
