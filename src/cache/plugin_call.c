/* Calls a user's cache. */
#include "cache/cache.h"
#include "os/system.h"

/* Only its owner can free a user's cache, so each call is pinned. A hit in the built-in table makes
 * no call, which is why the pin may be dear. */
struct call {
    const struct user_cache *plugin; /* NULL if there is none of the kind. */
    atomic_uint *pin;
    uint64_t signal_mask;
    bool has_blocked;
};

static struct call begin_call(struct cache *cache, enum plugin_kind kind)
{
    struct call call = {0};
    if (cache_plugin_kind(cache) != kind)
        return call;
    call.has_blocked = cache->blocks_signals;
    if (call.has_blocked)
        call.signal_mask = system_block_signals();
    call.pin = grace_period_enter(&cache->plugin_readers);
    const struct user_cache *plugin = atomic_load(&cache->plugin);
    call.plugin = plugin && plugin->kind == kind ? plugin : NULL;
    return call;
}

static void end_call(const struct call *call)
{
    if (call->pin)
        grace_period_leave(call->pin);
    if (call->has_blocked)
        system_restore_signals(call->signal_mask);
}

bool plugin_get(struct cache *cache, enum plugin_kind kind, uint64_t key, unspool_rule *rule)
{
    struct call call = begin_call(cache, kind);
    bool is_hit = call.plugin && call.plugin->callbacks.get(call.plugin->callbacks.data, key, rule);
    end_call(&call);
    return is_hit;
}

void plugin_put(struct cache *cache, enum plugin_kind kind, uint64_t key, const unspool_rule *rule)
{
    struct call call = begin_call(cache, kind);
    if (call.plugin)
        call.plugin->callbacks.put(call.plugin->callbacks.data, key, rule);
    end_call(&call);
}
