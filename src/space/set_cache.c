/* Plugs a user's cache into a space. It is apart because it alone here is not signal-safe. */
#include "space/space.h"

#include <pthread.h>

static _Atomic(struct cache *) local_cache;

/* The threads that were inside a user's cache do not come along, and must not be waited for. */
static void forget_other_threads(void)
{
    struct cache *cache = atomic_load(&local_cache);
    atomic_store(&cache->is_being_set, false);
    grace_reset(&cache->plugin_readers);
}

int unspool_cache_set(unspool_space *space, const unspool_cache *cache)
{
    if (space->is_local && !atomic_exchange(&local_cache, &space->cache))
        pthread_atfork(NULL, NULL, forget_other_threads);
    return cache_set(&space->cache, cache);
}
