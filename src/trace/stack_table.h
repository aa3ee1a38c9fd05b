/* A lock-free tree of runs of frames in a fixed block of memory, behind both stack IDs and the
 * log's record of the frames that it holds. A node is immutable once it is in its bucket, so a
 * search writes nothing. Async-signal-safe. */
#ifndef UNSPOOL_TRACE_STACK_TABLE_H
#define UNSPOOL_TRACE_STACK_TABLE_H

#include "base/compiler.h"
#include "base/hash.h"
#include "unspool/stack_id.h"

#include <stdatomic.h>

enum {
    STACK_RUN_WORDS = 32, /* The most words in a node. */
    STACK_NODE_UNIT = 16, /* A node's number is its offset in the table, in these. */
    STACK_HINT_BITS = 6,
    STACK_CHAIN_MAX = 4096 /* Ends a search that stack_table_clear has sent in a circle. */
};

/* What tells one node from every other. */
struct stack_key {
    uint32_t parent; /* The node of the frames further out, or 0. */
    uint8_t tag;     /* The user's. */
    size_t count;
    const uintptr_t *words;
    uint32_t hash; /* From stack_hash_run. */
};

struct stack_node {
    uint32_t parent;
    uint32_t next; /* In its bucket, or 0. */
    uint32_t hash;
    uint8_t count;
    uint8_t tag;
    uintptr_t words[];
};

/* The nodes follow it in its memory. */
struct unspool_stack_table {
    size_t size;
    unsigned hash_shift;
    uint32_t first_node;
    uint32_t last_node; /* No node starts later, so that a whole run always fits. */
    _Alignas(CACHE_LINE_SIZE) _Atomic uint32_t next_node;
    /* By a hash of the stack pointer: the last stack ID that was given there. */
    struct {
        _Alignas(CACHE_LINE_SIZE) _Atomic uint32_t id;
    } hints[1 << STACK_HINT_BITS];
    _Atomic uint32_t buckets[]; /* A node is stored with release, and loaded with acquire. */
};

static ALWAYS_INLINE struct stack_node *stack_node_at(const unspool_stack_table *table, uint32_t id)
{
    return (struct stack_node *)(void *)((char *)table + (size_t)id * STACK_NODE_UNIT);
}

/* Adds a run to the hash of the frames further out. That needs nothing from the table, so the CPU
 * can overlap the searches for several runs, as it does the terms of the sum. */
static ALWAYS_INLINE uint32_t stack_hash_run(uint32_t outer, const uintptr_t *words, size_t count)
{
    uint64_t sum = outer, factor = HASH_MULTIPLIER;
#pragma GCC unroll 32
    for (size_t i = 0; i < STACK_RUN_WORDS; i++) {
        if (i == count)
            break;
        factor *= HASH_MULTIPLIER;
        sum += words[i] * factor;
    }
    return (uint32_t)((sum ^ sum >> 32) * HASH_MULTIPLIER >> 32);
}

static ALWAYS_INLINE bool stack_node_matches(const struct stack_node *node,
                                             const struct stack_key *key)
{
    return node->parent == key->parent && node->count == key->count && node->tag == key->tag &&
           memcmp(node->words, key->words, key->count * sizeof *key->words) == 0;
}

static ALWAYS_INLINE uint32_t stack_table_search(const unspool_stack_table *table, uint32_t id,
                                                 const struct stack_key *key)
{
    for (unsigned steps = 0; id != 0 && id <= table->last_node && steps < STACK_CHAIN_MAX;
         steps++) {
        const struct stack_node *node = stack_node_at(table, id);
        if (node->hash == key->hash && stack_node_matches(node, key))
            return id;
        id = node->next;
    }
    return 0;
}

/* Returns the node that has a key, or 0. */
static ALWAYS_INLINE uint32_t stack_table_find(const unspool_stack_table *table,
                                               const struct stack_key *key)
{
    uint32_t first =
        atomic_load_explicit(&table->buckets[key->hash >> table->hash_shift], memory_order_acquire);
    return stack_table_search(table, first, key);
}

/* Finds or makes the node that has a key. Returns it, or 0 if the table is full. */
uint32_t stack_table_add(unspool_stack_table *table, const struct stack_key *key);

/* Tells whether any number is that of a node. */
bool stack_table_has(const unspool_stack_table *table, uint32_t id);

/* Empties a table and gives its pages back. Others may be using it: they then stay within its
 * memory, and can find only words that were once added, but node numbers lose their meaning. */
void stack_table_clear(unspool_stack_table *table);

#endif
