/* Calls a user's cache. Every walker links this, and only a program that sets one links plugin.c.
 */
#include "cache/cache.h"

/* A user's cache has to be pinned even for a hit, since only its owner knows when it is read. */
bool plugin_get(struct cache *cache, uint64_t key, struct cache_hit *hit)
{
    unspool_rule rule = {{0}};
    atomic_uint *pin = grace_enter(&cache->plugin_readers);
    const unspool_cache *plugin = atomic_load(&cache->plugin);
    bool is_hit = plugin && plugin->get(plugin->data, key, &rule);
    grace_leave(pin);
    *hit = (struct cache_hit){{rule.opaque[RULE_FIRST], rule.opaque[RULE_SECOND]},
                              rule.opaque[RULE_GENERATION]};
    return is_hit;
}

bool plugin_put(struct cache *cache, uint64_t key, struct cache_value value, uint64_t generation)
{
    unspool_rule rule = {
        {[RULE_FIRST] = value.first, [RULE_SECOND] = value.second, [RULE_GENERATION] = generation}};
    atomic_uint *pin = grace_enter(&cache->plugin_readers);
    const unspool_cache *plugin = atomic_load(&cache->plugin);
    if (plugin)
        plugin->put(plugin->data, key, &rule);
    grace_leave(pin);
    return plugin != NULL;
}
