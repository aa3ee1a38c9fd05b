/* The cache of unwind rules that each address space keeps. */
#ifndef UNSPOOL_CACHE_H
#define UNSPOOL_CACHE_H

#include "base.h"
#include "space.h"

UNSPOOL_BEGIN_DECLS

#define UNSPOOL_CACHE_ENTRIES_MAX (1 << 20)

/* What a cache stores: plain bytes that refer to nothing. A cache never has to be told of a flush.
 * Under unspool_cache_set a rule is good only for the space that put it, so two spaces must not
 * share a cache's contents. Under unspool_cache_set_by_build_id it is good anywhere. */
typedef struct unspool_rule {
    uint64_t opaque[3];
} unspool_rule;

/* A cache of the user's own. It stands behind the built-in table, which keeps a copy of each rule
 * that `get` gives, so a warm walk calls nothing.
 *
 * `get` and `put` run inside walks. On the local space that means on any thread and in signal
 * handlers, with every signal blocked. Each call must return, and must not set a cache: one that is
 * left by longjmp, an exception or the end of its thread counts as running for ever, and later
 * calls of unspool_cache_set would wait for it. */
typedef struct unspool_cache {
    size_t size; /* sizeof(unspool_cache) */
    void *data;
    /* Copies out the rule last put under `key` and returns true, or returns false. */
    bool (*get)(void *data, uint64_t key, unspool_rule *rule);
    /* Offers a rule, which replaces any under the same key. The cache may drop it at any time. */
    void (*put)(void *data, uint64_t key, const unspool_rule *rule);
    /* Runs once the cache is replaced or its space closed, and no walk uses it. May be NULL. */
    void (*release)(void *data);
} unspool_cache;

/* Totals since the space was opened. Hits are not counted, because a hit writes nothing. */
typedef struct unspool_cache_counters {
    uint64_t entries;   /* The built-in table's size limit now. */
    uint64_t misses;    /* Look-ups that had to read the tables. */
    uint64_t evictions; /* Live rules pushed out of the built-in table: a sign to grow it. */
    uint64_t flushes;   /* Calls of unspool_cache_flush. */
    uint64_t reserved[4];
} unspool_cache_counters;

/* Makes the space use a copy of `*cache`, or the built-in cache if it is NULL, while others walk.
 * It forgets every cached rule, waits for each call of `get` and `put` that is under way to return,
 * and then releases the cache that it replaces.
 *
 * Returns 0, or a negative unspool_error, which leaves the old cache in use.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_cache_set(unspool_space *space, const unspool_cache *cache);

/* Does what unspool_cache_set does, for a cache whose keys stand for a build ID and an offset. Its
 * contents are good in any space and any process, so one cache can serve many spaces, or be kept
 * in a file to warm the next run. Modules without a build ID, generated code and the few rules
 * that need their tables again are kept in the built-in table alone.
 *
 * Each rule has a checksum, so `get` may give a torn or damaged one, another key's, or one from
 * another release: that is a miss. A forged rule can mislead a walk, but not make it fault. The
 * table of unspool_cache_init_in_memory has no room for the checksum, and is refused.
 *
 * Returns 0, or a negative unspool_error, which leaves the old cache in use.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_cache_set_by_build_id(unspool_space *space, const unspool_cache *cache);

/* Gives a cache that keeps nothing, for unspool_cache_set.
 *
 * Returns a static cache.
 *
 * Async-signal-safe. */
UNSPOOL_API const unspool_cache *unspool_cache_none(void);

/* Fills in `*cache` as a lock-free table in `size` bytes of the caller's memory, for
 * unspool_cache_set. An entry takes 32 bytes, and up to 127 more are overhead. The number of
 * entries is the largest power of two that fits, from 2 to UNSPOOL_CACHE_ENTRIES_MAX, so 192 bytes
 * are always enough. The memory is the caller's again once the cache has been replaced.
 *
 * Returns the number of entries, or UNSPOOL_ERROR_INVALID_ARGUMENT if the memory is too small.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cache_init_in_memory(unspool_cache *cache, void *memory, size_t size);

/* Sets the size of the built-in cache, while others walk. It rounds `entries`, from 1 to
 * UNSPOOL_CACHE_ENTRIES_MAX, up to a power of two, and forgets every cached rule.
 *
 * Returns the new size, or a negative unspool_error, which leaves the cache as it was.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cache_resize(unspool_space *space, size_t entries);

/* Forgets every cached rule, in constant time. Nothing that the library can see for itself needs
 * it: not dlclose, and not the removal of registered code.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cache_flush(unspool_space *space);

/* Reads the space's counters.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cache_get_counters(const unspool_space *space,
                                            unspool_cache_counters *counters);

UNSPOOL_END_DECLS

#endif
