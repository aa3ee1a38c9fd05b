/* Makes keys from build IDs, and checks what a cache that outlives the process gives back. */
#include "walk/shared_rule.h"

#include "unspool/base.h"

/* The form of a rule is private, so each release has keys of its own. */
enum {
    RELEASE = UNSPOOL_VERSION_MAJOR << 16 | UNSPOOL_VERSION_MINOR << 8 | UNSPOOL_VERSION_PATCH
};

/* Some builds fix their ID by hand, so what else tells two of them apart goes in too. */
static uint64_t hash_place(uint64_t hash, const struct rule_query *query)
{
    const struct module_layout *layout = query->layout;
    const uint64_t facts[] = {RELEASE,
                              query->arch->machine,
                              layout->code.size,
                              layout->frame_segment.size,
                              layout->frame_header.size,
                              query->address - layout->bias};
    hash = hash_bytes(hash, layout->build_id.bytes, layout->build_id.size);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        hash = hash_word(hash, facts[i]);
    return hash;
}

struct shared_key shared_key_for(const struct lookup *lookup)
{
    const struct rule_query *query = &lookup->query.rules;
    if (lookup->source || !query->layout || query->layout->build_id.size == 0)
        return (struct shared_key){0};
    return (struct shared_key){hash_place(0, query), hash_place(HASH_MULTIPLIER, query)};
}

static uint64_t checksum(struct shared_key key, struct cache_value rule)
{
    return hash_word(hash_word(key.check, rule.first), rule.second);
}

/* A plain rule only adds to a register and loads from there, which a walk survives whatever the
 * result, as it does a corrupt stack. Any other leads back to the tables, or saves little. */
static bool can_be_shared(struct cache_value rule)
{
    return !rule_has(rule, RULE_SPECIAL) && rule_guard(rule) == GUARD_NONE;
}

bool shared_rule_get(unspool_space *space, struct shared_key key, struct cache_value *rule)
{
    unspool_rule stored = {{0}};
    if (!plugin_get(&space->cache, PLUGIN_BY_BUILD_ID, key.key, &stored))
        return false;
    *rule = (struct cache_value){stored.opaque[RULE_FIRST], stored.opaque[RULE_SECOND]};
    return stored.opaque[RULE_CHECKSUM] == checksum(key, *rule) && can_be_shared(*rule);
}

void shared_rule_put(unspool_space *space, struct shared_key key, struct cache_value rule)
{
    if (!can_be_shared(rule))
        return;
    const unspool_rule stored = {{[RULE_FIRST] = rule.first,
                                  [RULE_SECOND] = rule.second,
                                  [RULE_CHECKSUM] = checksum(key, rule)}};
    plugin_put(&space->cache, PLUGIN_BY_BUILD_ID, key.key, &stored);
}
