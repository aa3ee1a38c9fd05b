/* Resizes and destroys the built-in cache. */
#include "base/number.h"
#include "cache/cache.h"
#include "os/system.h"

enum {
    LARGE_TABLE_SIZE = UNSPOOL_CACHE_ENTRIES_MAX * sizeof(struct cache_entry),
};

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
    const struct user_cache *plugin = atomic_load(&cache->plugin);
    if (plugin && plugin->callbacks.release)
        plugin->callbacks.release(plugin->callbacks.data);
    struct cache_set *large_sets = atomic_load(&cache->large_sets);
    if (large_sets)
        pages_unmap(large_sets, LARGE_TABLE_SIZE);
}
