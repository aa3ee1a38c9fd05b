/* A cache of your own: a table for each thread, so that threads share no cache lines.
 *
 * The callbacks run inside walks, and a signal handler's walk can interrupt them. So they take no
 * lock and allocate nothing, and a flag keeps a handler away from an entry that is in use. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unspool.h>

enum {
    ENTRIES = 1021
};

static _Thread_local struct entry {
    uint64_t key;
    unspool_rule rule;
} table[ENTRIES];
static _Thread_local volatile sig_atomic_t busy;
static _Thread_local unsigned hits;

static bool table_enter(void)
{
    if (busy)
        return false;
    busy = 1;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

static void table_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    busy = 0;
}

static bool table_get(void *data, uint64_t key, unspool_rule *rule)
{
    (void)data;
    if (!table_enter())
        return false;
    bool found = key != 0 && table[key % ENTRIES].key == key;
    *rule = table[key % ENTRIES].rule;
    hits += found;
    table_leave();
    return found;
}

static void table_put(void *data, uint64_t key, const unspool_rule *rule)
{
    (void)data;
    if (!table_enter())
        return; /* A cache may drop whatever it likes. */
    table[key % ENTRIES] = (struct entry){key, *rule};
    table_leave();
}

int main(void)
{
    unspool_space *space = unspool_space_local();
    unspool_cache cache = {.size = sizeof cache, .get = table_get, .put = table_put};
    if (unspool_cache_set(space, &cache) < 0)
        return 1;

    void *pcs[64];
    for (int i = 0; i < 1000; i++)
        unspool_backtrace(pcs, 64, 0, NULL);

    unspool_cache_counters counters;
    unspool_cache_get_counters(space, &counters);
    printf("%u hits, %u misses\n", hits, (unsigned)counters.misses);
    return hits == 0;
}
