/* Users' caches: plugging one in, and the two that ship beside the built-in one. */
#include "base/number.h"
#include "base/options.h"
#include "cache/cache.h"
#include "os/system.h"

LINK_WITH(plugin_get);

static bool memory_get(void *data, uint64_t key, unspool_rule *rule);

int cache_set(struct cache *cache, const unspool_cache *callbacks, enum plugin_kind kind)
{
    struct user_cache plugin = {.kind = callbacks ? kind : PLUGIN_ABSENT};
    int error = options_copy(&plugin.callbacks, sizeof plugin.callbacks, callbacks);
    if (error)
        return error;
    if (callbacks && (!plugin.callbacks.get || !plugin.callbacks.put))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    /* The table in memory has no room for a checksum, so it would never hit. */
    if (kind == PLUGIN_BY_BUILD_ID && plugin.callbacks.get == memory_get)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (plugin.callbacks.get == unspool_cache_none()->get)
        plugin.kind = PLUGIN_NONE;

    while (atomic_exchange(&cache->is_being_set, true))
        system_call(SYS_sched_yield);
    const struct user_cache *old = atomic_load(&cache->plugin);
    unspool_cache retired = old ? old->callbacks : (unspool_cache){0};
    struct user_cache *spare = &cache->plugins[old == &cache->plugins[0]];
    *spare = plugin;
    atomic_store(&cache->plugin, spare);
    atomic_store(&cache->plugin_kind, plugin.kind);
    cache_invalidate(cache);
    grace_period_wait(&cache->plugin_readers);
    atomic_store(&cache->is_being_set, false);

    if (retired.release)
        retired.release(retired.data);
    return 0;
}

static bool none_get(void *data, uint64_t key, unspool_rule *rule)
{
    (void)data, (void)key, (void)rule;
    return false;
}

static void none_put(void *data, uint64_t key, const unspool_rule *rule)
{
    (void)data, (void)key, (void)rule;
}

const unspool_cache *unspool_cache_none(void)
{
    static const unspool_cache none = {.size = sizeof none, .get = none_get, .put = none_put};
    return &none;
}

/* The caller's memory holds a table's description, and then its sets. */
struct memory_cache {
    struct cache_table table;
    struct cache_set sets[];
};

static bool memory_get(void *data, uint64_t key, unspool_rule *rule)
{
    const struct memory_cache *cache = data;
    struct cache_hit hit;
    if (!table_get(&cache->table, key, &hit))
        return false;
    *rule = (unspool_rule){{hit.value.first, hit.value.second, generation_of(hit.stamp)}};
    return true;
}

static void memory_put(void *data, uint64_t key, const unspool_rule *rule)
{
    const struct memory_cache *cache = data;
    struct cache_value value = {rule->opaque[RULE_FIRST], rule->opaque[RULE_SECOND]};
    table_put(&cache->table, key, value, rule->opaque[RULE_GENERATION]);
}

int unspool_cache_init_in_memory(unspool_cache *cache, void *memory, size_t size)
{
    size_t padding = (size_t)(align_up((uintptr_t)memory, CACHE_LINE_SIZE) - (uintptr_t)memory);
    size_t overhead = padding + sizeof(struct memory_cache);
    if (!memory || size < overhead + sizeof(struct cache_set))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    size_t room = (size - overhead) / sizeof(struct cache_entry);
    size_t entries = CACHE_WAYS;
    while (2 * entries <= min_size(room, UNSPOOL_CACHE_ENTRIES_MAX))
        entries *= 2;

    struct memory_cache *own = (struct memory_cache *)(void *)((char *)memory + padding);
    own->table = table_of(own->sets, entries, STAMP_LIVE);
    memset(own->sets, 0, entries * sizeof(struct cache_entry));
    /* However the struct grows, the caller's may be the first release's. */
    const unspool_cache filled = {.size = offsetof(unspool_cache, release) + sizeof filled.release,
                                  .data = own,
                                  .get = memory_get,
                                  .put = memory_put};
    memcpy(cache, &filled, filled.size);
    return (int)entries;
}
