/* An address space's cache: the built-in table, a user's behind it, and the generations that age
 * both.
 *
 * One clock serves the process. A miss reads it before it reads the tables, and stores the value
 * under that generation. To invalidate is to advance the clock and raise a floor to it, which also
 * catches a value that was being computed at the time. */
#ifndef UNSPOOL_CACHE_CACHE_H
#define UNSPOOL_CACHE_CACHE_H

#include "cache/table.h"
#include "os/sync/grace_period.h"
#include "unspool/cache.h"

enum {
    CACHE_DEFAULT_ORDER = 14, /* The log of the number of entries. */
    CACHE_FIRST_ORDER = 7,    /* One page. */
    CACHE_RANGE_FLOORS = 8192,
    CACHE_RANGE_GRANULE = 64,
};

/* The large parts, which start as untouched zero pages. */
struct cache_storage {
    struct cache_set sets[(1 << CACHE_DEFAULT_ORDER) / CACHE_WAYS];
    /* By address, modulo the size: the floor for code that can be replaced. */
    _Atomic uint64_t range_floors[CACHE_RANGE_FLOORS];
};

/* What stands behind the built-in table. */
enum plugin_kind {
    PLUGIN_ABSENT,
    PLUGIN_NONE,        /* Nothing is kept, so there is nothing to call. */
    PLUGIN_BY_ADDRESS,  /* It gets every value. The table keeps only what it has answered with. */
    PLUGIN_BY_BUILD_ID, /* It gets the rules that hold wherever their module is loaded. */
};

struct user_cache {
    unspool_cache callbacks;
    enum plugin_kind kind;
};

struct cache {
    /* What a hit reads. The table's address and order share a word, so that they change as one. */
    _Alignas(CACHE_LINE_SIZE) _Atomic(char *) table;
    _Atomic uint64_t floor;
    _Atomic uint64_t range_changes;        /* Counts finished calls of cache_invalidate_range. */
    _Atomic(enum plugin_kind) plugin_kind; /* A hint: only a pinned `plugin` is sure. */
    struct cache_storage *storage;

    struct cache_set no_sets; /* The table until the first put. */

    /* What a miss writes. */
    _Alignas(CACHE_LINE_SIZE) _Atomic uint64_t misses;
    _Atomic uint64_t recalls; /* Misses in the table that needed no unwind tables. */
    _Atomic uint64_t evictions;
    _Atomic uint64_t flushes;
    atomic_uint writers;
    atomic_int discarder;    /* The process in which a resize is giving pages back, or 0. */
    atomic_uint order_limit; /* The table grows to this as it fills, to touch few pages at first. */
    _Atomic(struct cache_set *) large_sets;

    atomic_uint is_being_set;
    atomic_bool blocks_signals; /* So that no handler can jump away from a pinned call. */
    _Atomic(const struct user_cache *) plugin;
    struct user_cache plugins[2];
    struct grace_period plugin_readers;
};

#define CACHE_INITIALIZER(self, memory)                                                            \
    {                                                                                              \
        .table = (char *)&(self)->no_sets, .floor = STAMP_LIVE, .storage = (memory),               \
        .order_limit = CACHE_DEFAULT_ORDER                                                         \
    }

/* Takes a view of the built-in table, good for one walk or step. */
static ALWAYS_INLINE struct cache_table cache_view(const struct cache *cache)
{
    /* The table needs no ordering: zero pages are a valid one. Acquire on the floor: pairs with
     * cache_invalidate, so that a walk that sees the flush sees what led to it. */
    char *table = atomic_load_explicit(&cache->table, memory_order_relaxed);
    unsigned order = (uintptr_t)table % CACHE_LINE_SIZE;
    return table_of((struct cache_set *)(void *)(table - order), (size_t)1 << order,
                    atomic_load_explicit(&cache->floor, memory_order_acquire));
}

/* Tells whether a value with `stamp` still holds, for replaceable code at `address`. */
static ALWAYS_INLINE bool cache_range_holds(const struct cache *cache, uint64_t address,
                                            uint64_t stamp)
{
    size_t index = (size_t)(address / CACHE_RANGE_GRANULE % CACHE_RANGE_FLOORS);
    return stamp >=
           atomic_load_explicit(&cache->storage->range_floors[index], memory_order_acquire);
}

/* The words of an unspool_rule. */
enum {
    RULE_FIRST,
    RULE_SECOND,
    RULE_GENERATION,
    RULE_CHECKSUM = RULE_GENERATION /* A rule that is keyed by build ID never expires. */
};

static inline enum plugin_kind cache_plugin_kind(const struct cache *cache)
{
    return atomic_load_explicit(&cache->plugin_kind, memory_order_relaxed);
}

/* These two ask and tell a user's cache, if one of that kind is plugged in. */
bool plugin_get(struct cache *cache, enum plugin_kind kind, uint64_t key, unspool_rule *rule);
void plugin_put(struct cache *cache, enum plugin_kind kind, uint64_t key, const unspool_rule *rule);

/* Asks the table, and then a user's cache that is keyed by address. */
bool cache_get(struct cache *cache, uint64_t key, struct cache_hit *hit);

/* Returns the generation now. */
uint64_t cache_generation(void);

/* Counts a miss, and returns the generation to put its result under. */
uint64_t cache_begin_miss(struct cache *cache);

/* Counts a value that came from another cache, so that the table grows to hold those too. */
void cache_count_recall(struct cache *cache);

/* Returns false if a user's cache is to decide whether the value is kept. */
bool cache_put(struct cache *cache, uint64_t key, struct cache_value value, uint64_t generation);

/* Forgets everything. */
void cache_invalidate(struct cache *cache);

/* Forgets what cache_range_holds guards in [start, end), and a small share of it elsewhere. */
void cache_invalidate_range(struct cache *cache, uint64_t start, uint64_t end);

/* These do the work of the public calls with the same names. */
int cache_resize(struct cache *cache, size_t entries);
int cache_set(struct cache *cache, const unspool_cache *callbacks, enum plugin_kind kind);

void cache_destroy(struct cache *cache);

#endif
