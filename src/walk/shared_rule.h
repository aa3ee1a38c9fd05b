/* Rules that hold wherever their module is loaded, in a user's cache that is keyed by build ID. */
#ifndef UNSPOOL_WALK_SHARED_RULE_H
#define UNSPOOL_WALK_SHARED_RULE_H

#include "space/lookup.h"
#include "walk/rule.h"

/* Two independent hashes of a build and an offset in it. */
struct shared_key {
    uint64_t key; /* 0 if the rule cannot be shared. */
    uint64_t check;
};

struct shared_key shared_key_for(const struct lookup *lookup);

/* The rules that these take and give have no guard. */
bool shared_rule_get(unspool_space *space, struct shared_key key, struct cache_value *rule);
void shared_rule_put(unspool_space *space, struct shared_key key, struct cache_value rule);

#endif
