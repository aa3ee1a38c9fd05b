/* Turns walks into stack IDs, and back.
 *
 * A stack is cut into runs of STACK_RUN_WORDS frames from its outer end, and its ID is the node of
 * the innermost run, which may be shorter. The outermost run's tag says why the walk ended. */
#include "trace/stack_table.h"

#include "unspool/backtrace.h"

enum {
    BATCH_FRAMES = 256, /* What the stack has room for. A deeper stack is walked several times. */
    HINT_RUNS = BATCH_FRAMES / STACK_RUN_WORDS + 1,
    HINT_STACK_SHIFT = 16 /* Stacks are at least about this far apart. */
};

_Static_assert(BATCH_FRAMES % STACK_RUN_WORDS == 0, "a batch must end where a run does");

/* The part of a stack that has its nodes. */
struct outer_part {
    uint32_t node; /* 0 if it is empty. */
    uint8_t tag;
};

/* The key of the next run, given the `count` frames that are left. */
static ALWAYS_INLINE struct stack_key next_key(struct outer_part outer, void *const *pcs,
                                               size_t count)
{
    size_t taken = min_size(count, STACK_RUN_WORDS);
    return (struct stack_key){outer.node, outer.node ? 0 : outer.tag, taken,
                              (const uintptr_t *)(pcs + count - taken), 0};
}

/* Returns the node of `count` frames inside an outer part, or 0 if the table is full. */
static ALWAYS_INLINE uint32_t add_runs(unspool_stack_table *table, struct outer_part outer,
                                       void *const *pcs, size_t count)
{
    /* In a large table each search waits for memory twice, so all of them are started first. */
    uint32_t hashes[UNSPOOL_STACK_ID_FRAMES_MAX / STACK_RUN_WORDS];
    uint32_t hash = outer.node ? stack_node_at(table, outer.node)->hash : outer.tag;
    size_t runs = 0;
    for (size_t left = count; left > 0 || (runs == 0 && !outer.node); runs++) {
        struct stack_key key = next_key(outer, pcs, left);
        hashes[runs] = hash = stack_hash_run(hash, key.words, key.count);
        __builtin_prefetch(&table->buckets[hash >> table->hash_shift]);
        left -= key.count;
    }
    for (size_t run = 0; run < runs; run++) {
        uint32_t id = atomic_load_explicit(&table->buckets[hashes[run] >> table->hash_shift],
                                           memory_order_relaxed);
        for (size_t offset = 0; offset <= STACK_RUN_WORDS * sizeof(uintptr_t);
             offset += CACHE_LINE_SIZE)
            __builtin_prefetch((const char *)stack_node_at(table, id) + offset);
    }
    for (size_t run = 0; run < runs; run++) {
        struct stack_key key = next_key(outer, pcs, count);
        key.hash = hashes[run];
        if (!(outer.node = stack_table_find(table, &key)) &&
            !(outer.node = stack_table_add(table, &key)))
            return 0;
        count -= key.count;
    }
    return outer.node;
}

/* The outer frames of a stack are mostly those of the last one on it, whose ID leads to their
 * nodes. Those are compared, and neither hashed nor searched for. A hint is only ever a place to
 * look, so threads may share one and a handler may interrupt its use. */
static ALWAYS_INLINE int intern_stack(unspool_stack_table *table, void *const *pcs, size_t count,
                                      int stop)
{
    uint32_t path[HINT_RUNS];
    uint64_t place = ((uintptr_t)path >> HINT_STACK_SHIFT) * HASH_MULTIPLIER;
    _Atomic uint32_t *hint = &table->hints[place >> (64 - STACK_HINT_BITS)].id;
    uint32_t last = atomic_load_explicit(hint, memory_order_acquire);
    size_t runs = 0;
    for (uint32_t id = last; id != 0 && runs < HINT_RUNS; id = stack_node_at(table, id)->parent)
        path[runs++] = id;

    struct outer_part outer = {0, (uint8_t)-stop};
    while (runs-- > 0 && count > 0) {
        struct stack_key key = next_key(outer, pcs, count);
        if (!stack_node_matches(stack_node_at(table, path[runs]), &key))
            break;
        outer.node = path[runs];
        count -= key.count;
    }
    uint32_t id = add_runs(table, outer, pcs, count);
    if (id == 0)
        return UNSPOOL_ERROR_LIMIT;
    if (id != last)
        atomic_store_explicit(hint, id, memory_order_release);
    return (int)id;
}

int unspool_stack_id_of(unspool_stack_table *table, void *const *pcs, size_t count, int stop)
{
    if (!pcs || stop > 0 || stop < -UINT8_MAX)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (count > UNSPOOL_STACK_ID_FRAMES_MAX)
        return intern_stack(table, pcs, UNSPOOL_STACK_ID_FRAMES_MAX, UNSPOOL_ERROR_TRUNCATED);
    return intern_stack(table, pcs, count, stop);
}

/* Measures the stack, and then takes it in batches from its outer end. */
static NOINLINE int intern_deep_stack(unspool_stack_table *table, void **pcs, size_t skip)
{
    enum {
        OWN_FRAMES = 2
    };
    skip = min_size(skip, SIZE_MAX / 2) + OWN_FRAMES;
    size_t count = 0;
    int stop = UNSPOOL_ERROR_TRUNCATED;
    while (stop == UNSPOOL_ERROR_TRUNCATED && count < UNSPOOL_STACK_ID_FRAMES_MAX)
        count += unspool_backtrace(pcs, BATCH_FRAMES, skip + count, &stop);
    struct outer_part outer = {0, (uint8_t)-stop};
    do {
        size_t batch = min_size(count, BATCH_FRAMES);
        count -= batch;
        /* The walks differ only if another thread is overwriting this stack. */
        if (unspool_backtrace(pcs, batch, skip + count, NULL) != batch)
            return UNSPOOL_ERROR_UNREADABLE;
        outer.node = add_runs(table, outer, pcs, batch);
    } while (outer.node && count > 0);
    return outer.node ? (int)outer.node : UNSPOOL_ERROR_LIMIT;
}

NOINLINE int unspool_stack_id(unspool_stack_table *table, size_t skip)
{
    void *pcs[BATCH_FRAMES];
    int stop;
    size_t count = unspool_backtrace(pcs, BATCH_FRAMES, 0, &stop);
    if (UNLIKELY(stop == UNSPOOL_ERROR_TRUNCATED))
        return intern_deep_stack(table, pcs, skip);
    size_t left_out = skip < count ? skip + 1 : count;
    return intern_stack(table, pcs + left_out, count - left_out, stop);
}

size_t unspool_stack_id_frames(const unspool_stack_table *table, int id, void **pcs,
                               size_t capacity, int *stop)
{
    int result = UNSPOOL_ERROR_NOT_FOUND;
    size_t count = 0;
    bool is_known = stack_table_has(table, (uint32_t)id);
    for (uint32_t at = is_known ? (uint32_t)id : 0; at != 0;) {
        const struct stack_node *node = stack_node_at(table, at);
        size_t taken = min_size(node->count, capacity - count);
        if (taken > 0)
            memcpy((void *)(pcs + count), node->words, taken * sizeof *pcs);
        count += taken;
        result = taken < node->count ? UNSPOOL_ERROR_TRUNCATED : -node->tag;
        at = taken < node->count ? 0 : node->parent;
    }
    if (stop)
        *stop = result;
    return count;
}
