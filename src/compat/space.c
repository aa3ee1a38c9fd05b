/* Address spaces, and the controls of their caches. */
#include "compat/adapter.h"
#include "compat/translate.h"
#include "unspool/cache.h"

#include <endian.h>
#include <stdatomic.h>
#include <stdlib.h>

unw_addr_space_t unw_create_addr_space(unw_accessors_t *accessors, int byte_order)
{
    if (!accessors || (byte_order != 0 && byte_order != __BYTE_ORDER))
        return NULL;
    unw_addr_space_t space = calloc(1, sizeof(*space));
    if (!space)
        return NULL;
    bridge_copy_accessors(space, accessors);
    space->policy = UNW_CACHE_NONE;
    recursive_mutex_init(&space->lock);
    return space;
}
LOCAL_TWIN(create_addr_space);

void unw_destroy_addr_space(unw_addr_space_t space)
{
    if (!space || space->is_local)
        return;
    unspool_space_close(space->bridge);
    for (size_t i = 0; i < KEPT_TARGETS; i++)
        if (space->kept[i])
            space->kept[i]->release(space->kept[i]);
    pthread_mutex_destroy(&space->lock);
    free(space);
}
LOCAL_TWIN(destroy_addr_space);

unw_accessors_t *unw_get_accessors(unw_addr_space_t space)
{
    return &space->accessors;
}

/* A traced process or a core needs no flush: its own space sees what changes, and keeps the rest.
 */
void unw_flush_cache(unw_addr_space_t space, unw_word_t start, unw_word_t end)
{
    (void)start, (void)end;
    if (space->is_local) {
        unspool_cache_flush(unspool_space_local());
        return;
    }
    pthread_mutex_lock(&space->lock);
    if (space->bridge)
        unspool_cache_flush(space->bridge);
    pthread_mutex_unlock(&space->lock);
}

/* The local cache is turned off by shrinking it to one entry, which unlike replacing it is
 * async-signal-safe. Meanwhile `cache_size` keeps the size to go back to. */
static int set_local_policy(unw_addr_space_t space, unw_caching_policy_t policy)
{
    unspool_space *local = unspool_space_local();
    if (policy != UNW_CACHE_NONE) {
        size_t entries = atomic_exchange(&space->cache_size, 0);
        return entries != 0 ? unspool_cache_resize(local, entries) : 0;
    }

    unspool_cache_counters counters;
    unspool_cache_get_counters(local, &counters);
    if (counters.entries > 1)
        atomic_store(&space->cache_size, (size_t)counters.entries);
    unspool_cache_flush(local);
    return unspool_cache_resize(local, 1);
}

static int set_remote_policy(unw_addr_space_t space, unw_caching_policy_t policy)
{
    pthread_mutex_lock(&space->lock);
    bool changed = space->policy != policy;
    space->policy = policy;
    int result = changed ? bridge_configure_cache(space) : 0;
    pthread_mutex_unlock(&space->lock);
    return result;
}

int unw_set_caching_policy(unw_addr_space_t space, unw_caching_policy_t policy)
{
    if ((unsigned)policy > UNW_CACHE_PER_THREAD)
        return -UNW_EINVAL;
    int result =
        space->is_local ? set_local_policy(space, policy) : set_remote_policy(space, policy);
    return result < 0 ? translate_error(result) : 0;
}
LOCAL_TWIN(set_caching_policy);

int unw_set_cache_size(unw_addr_space_t space, size_t entries, int flags)
{
    if (flags != 0)
        return -UNW_EUNSPEC;
    if (entries == 0)
        entries = 1;
    if (entries > UNSPOOL_CACHE_ENTRIES_MAX)
        entries = UNSPOOL_CACHE_ENTRIES_MAX;

    int result;
    if (space->is_local) {
        atomic_store(&space->cache_size, 0);
        result = unspool_cache_resize(unspool_space_local(), entries);
    } else {
        pthread_mutex_lock(&space->lock);
        atomic_store(&space->cache_size, entries);
        result = bridge_configure_cache(space);
        pthread_mutex_unlock(&space->lock);
    }
    return result < 0 ? translate_error(result) : 0;
}
LOCAL_TWIN(set_cache_size);

void unw_set_iterate_phdr_function(unw_addr_space_t space, unw_iterate_phdr_func_t iterate)
{
    (void)space, (void)iterate;
}
LOCAL_TWIN(set_iterate_phdr_function);
