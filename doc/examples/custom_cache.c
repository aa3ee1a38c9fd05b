/* A cache of your own, kept in a file so that each run warms the next.
 *
 * Its keys stand for a build ID and an offset, so its rules are good in any process. Each has a
 * checksum, so the callbacks need no lock: a torn rule, or another key's, is only a miss.
 *
 * Usage: custom_cache [FILE] */
#include <stdatomic.h>
#include <stdio.h>
#include <unspool.h>

enum {
    ENTRIES = 4093,
    WORDS = sizeof(unspool_rule) / sizeof(uint64_t)
};

static _Atomic uint64_t table[ENTRIES][WORDS];

static bool table_get(void *data, uint64_t key, unspool_rule *rule)
{
    (void)data;
    for (int i = 0; i < WORDS; i++)
        rule->opaque[i] = atomic_load_explicit(&table[key % ENTRIES][i], memory_order_relaxed);
    return true;
}

static void table_put(void *data, uint64_t key, const unspool_rule *rule)
{
    (void)data;
    for (int i = 0; i < WORDS; i++)
        atomic_store_explicit(&table[key % ENTRIES][i], rule->opaque[i], memory_order_relaxed);
}

/* The file is copied, since a mapping of it would fault if another process cut it short. */
static void load(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return;
    if (fread(table, sizeof table, 1, file) != 1)
        fprintf(stderr, "%s is incomplete, so some rules will be computed again\n", path);
    fclose(file);
}

static bool save(const char *path)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return false;
    bool is_written = fwrite(table, sizeof table, 1, file) == 1;
    return fclose(file) == 0 && is_written;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        load(argv[1]);
    unspool_space *space = unspool_space_local();
    unspool_cache cache = {.size = sizeof cache, .get = table_get, .put = table_put};
    if (unspool_cache_set_by_build_id(space, &cache) < 0)
        return 1;

    void *pcs[64];
    size_t count = unspool_backtrace(pcs, 64, 0, NULL);

    unspool_cache_counters counters;
    unspool_cache_get_counters(space, &counters);
    printf("%zu frames, %u of them read from the unwind tables\n", count,
           (unsigned)counters.misses);
    return argc > 1 && !save(argv[1]);
}
