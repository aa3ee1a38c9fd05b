/* A lock-free table of two-way sets, each one cache line.
 *
 * An entry is guarded by its stamp, as in a sequence lock. The stamp is LIVE, a generation and a
 * count, and only ever grows, so a reader that sees the same stamp twice has read one writer's
 * words. An entry that is empty or being written is not LIVE, and so is below every floor: a single
 * comparison rejects those and the flushed ones alike. */
#ifndef UNSPOOL_CACHE_TABLE_H
#define UNSPOOL_CACHE_TABLE_H

#include "base/compiler.h"
#include "base/hash.h"
#include "base/number.h"

#include <stdatomic.h>
#include <stdbool.h>

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2 || __GCC_HAVE_SYNC_COMPARE_AND_SWAP_8,
               "a signal handler cannot take the lock that emulates a 64-bit atomic");

#define HOST_IS_64_BIT (sizeof(uintptr_t) == sizeof(uint64_t))

#define STAMP_LIVE (UINT64_C(1) << 63)
#define STAMP_LOCKED UINT64_C(1)

/* A generation is written as the lowest stamp that it can give. */
#define GENERATION_STEP (UINT64_C(1) << 8)

/* A key goes in its home set if it can, and else in one of a few that a hash picks. A miss costs
 * as much as fifty hits, so even a few keys that evict one another would show. */
enum {
    CACHE_WAYS = 2,
    CACHE_PROBES = 5
};

struct cache_value {
    uint64_t first;
    uint64_t second;
};

struct cache_entry {
    _Alignas(8) _Atomic uint64_t stamp;
    _Atomic uint64_t key;
    _Atomic uint64_t first;
    _Atomic uint64_t second;
};

struct cache_set {
    _Alignas(CACHE_LINE_SIZE) struct cache_entry ways[CACHE_WAYS];
};

/* One reader's or writer's view of a table. Keys are compared whole, so any size is a correct view
 * of the same memory: a resize can only cause misses. */
struct cache_table {
    struct cache_set *sets;
    size_t mask;    /* The offset of the last set, in bytes. */
    uint64_t floor; /* The oldest generation that counts. */
    bool has_one_way;
};

static inline uint64_t generation_of(uint64_t stamp)
{
    return stamp & ~(GENERATION_STEP - 1);
}

static ALWAYS_INLINE struct cache_table table_of(struct cache_set *sets, size_t entries,
                                                 uint64_t floor)
{
    size_t mask = (entries * sizeof(struct cache_entry) - 1) & ~(sizeof *sets - 1);
    return (struct cache_table){sets, mask, floor, entries == 1};
}

/* Probe 0 is the home set. Homes lie as the code does, a set to each 64 bytes. So finding one takes
 * a mask, code that runs together shares the table's pages, and distant parts of a module that is
 * no larger than the table never meet. Keys that crowd a home, being dense or a table's size apart,
 * are scattered by the hash. */
static ALWAYS_INLINE struct cache_set *table_set(const struct cache_table *table, uint64_t key,
                                                 unsigned probe)
{
    size_t offset = (size_t)(probe == 0 ? key : hash_word(0, key * CACHE_PROBES + probe));
    return (struct cache_set *)(void *)((char *)table->sets + (offset & table->mask));
}

/* A value, and the stamp that it had. */
struct cache_hit {
    struct cache_value value;
    uint64_t stamp;
};

/* A 32-bit host reads an entry in halves, since there a whole load goes through the floating-point
 * unit or the exclusive monitor. A 64-bit host has all of a word in its low part. */
static ALWAYS_INLINE uintptr_t load_low(const _Atomic uint64_t *word, memory_order order)
{
    return atomic_load_explicit((const _Atomic uintptr_t *)(const void *)word, order);
}

static ALWAYS_INLINE uint32_t load_high(const _Atomic uint64_t *word, memory_order order)
{
    const _Atomic uint32_t *halves = (const void *)word;
    return HOST_IS_64_BIT ? 0 : atomic_load_explicit(&halves[1], order);
}

/* The high half comes first. */
static ALWAYS_INLINE uint64_t entry_load(const _Atomic uint64_t *word)
{
    uint64_t high = load_high(word, memory_order_acquire);
    return high << 32 | load_low(word, memory_order_acquire);
}

/* The high half comes last, with `last_order`. */
static ALWAYS_INLINE bool entry_holds(const _Atomic uint64_t *word, uint64_t value,
                                      memory_order last_order)
{
    if (HOST_IS_64_BIT)
        return load_low(word, last_order) == value;
    return LIKELY(load_low(word, memory_order_acquire) == (uint32_t)value) &&
           LIKELY(load_high(word, last_order) == (uint32_t)(value >> 32));
}

/* Compares with no ordering and no branch. */
static ALWAYS_INLINE bool entry_seems_to_hold(const _Atomic uint64_t *word, uint64_t value)
{
    uintptr_t difference = load_low(word, memory_order_relaxed) ^ (uintptr_t)value;
    if (!HOST_IS_64_BIT)
        difference |= load_high(word, memory_order_relaxed) ^ (uint32_t)(value >> 32);
    return difference == 0;
}

/* Returns true if the entry holds `key` and is not below `floor`.
 *
 * In halves, the order is the stamp's high, its low, the words, its low and its high. Live stamps
 * only grow, so all between two equal highs share that half, and the low half is a stamp of its own
 * there, unless it is that of an empty or locked entry. A live stamp that ends like those misses,
 * and the next write moves it on. */
static ALWAYS_INLINE bool entry_read(const struct cache_entry *entry, uint64_t key, uint64_t floor,
                                     struct cache_hit *hit)
{
    /* Acquire: pairs with the store that ends entry_write, so the words are at least that new. The
     * others pair with its stores of the words: whoever sees a newer word then sees the lock. */
    hit->stamp = entry_load(&entry->stamp);
    if (UNLIKELY(hit->stamp < floor) ||
        UNLIKELY(!HOST_IS_64_BIT && (uint32_t)hit->stamp <= STAMP_LOCKED) ||
        UNLIKELY(!entry_holds(&entry->key, key, memory_order_acquire)))
        return false;
    hit->value.second = entry_load(&entry->second);
    hit->value.first = entry_load(&entry->first);
    return LIKELY(entry_holds(&entry->stamp, hit->stamp, memory_order_relaxed));
}

/* Looks in one of a key's sets. Which way has it cannot be predicted, so that takes no branch. */
static ALWAYS_INLINE bool table_probe(const struct cache_table *table, uint64_t key, unsigned probe,
                                      struct cache_hit *hit)
{
    const struct cache_entry *ways = table_set(table, key, probe)->ways;
    bool is_second = entry_seems_to_hold(&ways[1].key, key);
    uintptr_t entry = choose_word(is_second, (uintptr_t)&ways[1], (uintptr_t)&ways[0]);
    return entry_read(pointer_to(entry), key, table->floor, hit);
}

/* A writer takes the first entry that it can, so no key lies beyond one that was never written.
 * Stopping there keeps a miss off the table's untouched pages. */
static ALWAYS_INLINE bool has_overflowed(const struct cache_set *set)
{
    return entry_load(&set->ways[0].stamp) != 0;
}

static ALWAYS_INLINE bool table_get(const struct cache_table *table, uint64_t key,
                                    struct cache_hit *hit)
{
    if (LIKELY(table_probe(table, key, 0, hit)))
        return true;
    for (unsigned probe = 1;
         probe < CACHE_PROBES && has_overflowed(table_set(table, key, probe - 1)); probe++)
        if (table_probe(table, key, probe, hit))
            return true;
    return false;
}

/* As table_get, for a caller whose size matters more than a call. */
bool table_find(const struct cache_table *table, uint64_t key, struct cache_hit *hit);

/* Stores a value that was computed in `generation`, or gives up if it meets another writer.
 * Returns true if that pushed out a value that counts. */
bool table_put(const struct cache_table *table, uint64_t key, struct cache_value value,
               uint64_t generation);

/* Puts each value that counts in `from` where `to` would look for it. They may share memory. */
void table_copy(const struct cache_table *from, const struct cache_table *to);

#endif
