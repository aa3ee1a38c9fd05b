/* Plugs a user's cache into a space. It is apart because it alone here is not signal-safe. */
#include "walk/shared_rule.h"

#include <pthread.h>

LINK_WITH(shared_key_for);

static _Atomic(struct cache *) local_cache;

/* The threads that were inside a user's cache do not come along, and must not be waited for. */
static void forget_other_threads(void)
{
    struct cache *cache = atomic_load(&local_cache);
    atomic_store(&cache->is_being_set, false);
    grace_period_reset(&cache->plugin_readers);
}

static int set_cache(unspool_space *space, const unspool_cache *cache, enum plugin_kind kind)
{
    if (space->is_local && !atomic_exchange(&local_cache, &space->cache))
        pthread_atfork(NULL, NULL, forget_other_threads);
    atomic_store(&space->cache.blocks_signals, space->is_local);
    return cache_set(&space->cache, cache, kind);
}

int unspool_cache_set(unspool_space *space, const unspool_cache *cache)
{
    return set_cache(space, cache, PLUGIN_BY_ADDRESS);
}

int unspool_cache_set_by_build_id(unspool_space *space, const unspool_cache *cache)
{
    return set_cache(space, cache, PLUGIN_BY_BUILD_ID);
}
