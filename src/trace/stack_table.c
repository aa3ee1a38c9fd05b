/* Lays out a stack table, and adds nodes to it. */
#include "trace/stack_table.h"

#include "base/pages.h"

enum {
    STACK_TABLE_SIZE_MIN = 16 << 10,
    BYTES_PER_BUCKET = 128
};

#define STACK_TABLE_SIZE_MAX (UINT64_C(2) << 30)

static uint32_t bucket_count(const unspool_stack_table *table)
{
    return (UINT32_MAX >> table->hash_shift) + 1;
}

static uint32_t node_units(size_t words)
{
    size_t size = sizeof(struct stack_node) + words * sizeof(uintptr_t);
    return (uint32_t)((size + STACK_NODE_UNIT - 1) / STACK_NODE_UNIT);
}

int unspool_stack_table_open(size_t size, unspool_stack_table **table)
{
    *table = NULL;
    if (size < STACK_TABLE_SIZE_MIN || size > STACK_TABLE_SIZE_MAX)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    size = (size_t)align_down(size, SMALLEST_PAGE_SIZE);
    unspool_stack_table *made = pages_map(size);
    if (!made)
        return UNSPOOL_ERROR_NO_MEMORY;
    made->size = size;
    made->hash_shift = (unsigned)__builtin_clz((unsigned)(size / BYTES_PER_BUCKET)) + 1;
    made->next_node = made->first_node =
        (uint32_t)((sizeof *made + bucket_count(made) * sizeof *made->buckets) / STACK_NODE_UNIT);
    made->last_node = (uint32_t)(size / STACK_NODE_UNIT) - node_units(STACK_RUN_WORDS);
    *table = made;
    return 0;
}

void unspool_stack_table_close(unspool_stack_table *table)
{
    if (table)
        pages_unmap(table, table->size);
}

/* Fills in a node that is in no bucket yet. Returns it, or 0 if there is no room. */
static uint32_t node_create(unspool_stack_table *table, const struct stack_key *key)
{
    uint32_t id = atomic_load_explicit(&table->next_node, memory_order_relaxed);
    do {
        if (id > table->last_node)
            return 0;
    } while (!atomic_compare_exchange_weak(&table->next_node, &id, id + node_units(key->count)));

    struct stack_node *node = stack_node_at(table, id);
    memcpy(node->words, key->words, key->count * sizeof *key->words);
    node->parent = key->parent;
    node->hash = key->hash;
    node->count = (uint8_t)key->count;
    node->tag = key->tag;
    return id;
}

/* A writer that loses the race for a bucket searches it again, so equal keys share one node. */
uint32_t stack_table_add(unspool_stack_table *table, const struct stack_key *key)
{
    _Atomic uint32_t *bucket = &table->buckets[key->hash >> table->hash_shift];
    uint32_t first = atomic_load(bucket);
    uint32_t made = 0;
    do {
        uint32_t found = stack_table_search(table, first, key);
        if (found)
            return found;
        if (!made && !(made = node_create(table, key)))
            return 0;
        stack_node_at(table, made)->next = first;
    } while (!atomic_compare_exchange_weak(bucket, &first, made));
    return made;
}

/* The number may point into the middle of a node, so only its bucket can vouch for it. */
bool stack_table_has(const unspool_stack_table *table, uint32_t id)
{
    if (id < table->first_node || id > table->last_node)
        return false;
    uint32_t at = atomic_load(&table->buckets[stack_node_at(table, id)->hash >> table->hash_shift]);
    while (at != 0 && at != id)
        at = stack_node_at(table, at)->next;
    return at != 0;
}

void stack_table_clear(unspool_stack_table *table)
{
    for (uint32_t i = 0; i < bucket_count(table); i++) {
        if (atomic_load_explicit(&table->buckets[i], memory_order_relaxed) != 0)
            atomic_store_explicit(&table->buckets[i], 0, memory_order_relaxed);
    }
    pages_discard(stack_node_at(table, table->first_node),
                  table->size - (size_t)table->first_node * STACK_NODE_UNIT);
    atomic_store(&table->next_node, table->first_node);
}
