/* The built-in table keeps its keys however the code is laid out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cache/table.h"

enum {
    ENTRIES = 16384,
    KEYS = ENTRIES / 4,
    CODE = 0x401234
};

static struct cache_set sets[ENTRIES / CACHE_WAYS];

static struct cache_table table_with(size_t entries, uint64_t spacing, unsigned count)
{
    memset(sets, 0, sizeof sets);
    struct cache_table table = table_of(sets, entries, STAMP_LIVE);
    for (uint64_t i = 0; i < count; i++)
        table_put(&table, CODE + i * spacing, (struct cache_value){i, ~i}, STAMP_LIVE);
    return table;
}

static unsigned count_lost(const struct cache_table *table, uint64_t spacing, unsigned count)
{
    unsigned lost = 0;
    for (uint64_t i = 0; i < count; i++) {
        struct cache_hit hit;
        if (table_get(table, CODE + i * spacing, &hit))
            assert_true(hit.value.first == i && hit.value.second == ~i);
        else
            lost++;
    }
    return lost;
}

static void expect_kept(uint64_t spacing)
{
    struct cache_table table = table_with(ENTRIES, spacing, KEYS);
    unsigned lost = count_lost(&table, spacing, KEYS);
    if (lost > KEYS / 100)
        fail_msg("lost %u keys that are %llu apart", lost, (unsigned long long)spacing);
}

static void functions_of_any_one_size_are_kept(void **state)
{
    (void)state;
    for (uint64_t spacing = 16; spacing <= 4096; spacing += 16)
        expect_kept(spacing);
}

/* From each byte of a loop, as a profiler interrupts it, to one offset in many libraries. */
static void keys_that_share_a_home_are_kept(void **state)
{
    (void)state;
    for (uint64_t spacing = 1; spacing <= UINT64_C(1) << 32; spacing *= 2)
        expect_kept(spacing);
}

/* Zero looks like an empty entry, and a 32-bit host reads a key in halves. */
static void no_key_hides_another_in_its_home(void **state)
{
    (void)state;
    const uint64_t keys[] = {UINT64_C(1) << 61, 0, sizeof sets};
    struct cache_table table = table_with(ENTRIES, 0, 0);
    struct cache_hit hit;
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        table_put(&table, keys[i], (struct cache_value){i, 0}, STAMP_LIVE);
        assert_true(table_get(&table, keys[i], &hit) && hit.value.first == i);
    }
}

static void growing_in_place_takes_the_keys_along(void **state)
{
    (void)state;
    for (uint64_t spacing = 5; spacing < 1 << 20; spacing *= 3) {
        struct cache_table small = table_with(ENTRIES / 4, spacing, KEYS / 4);
        struct cache_table large = table_of(sets, ENTRIES, STAMP_LIVE);
        unsigned lost = count_lost(&small, spacing, KEYS / 4);
        table_copy(&small, &large);
        assert_in_range(count_lost(&large, spacing, KEYS / 4), 0, lost + KEYS / 4 / 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_of_any_one_size_are_kept),
        cmocka_unit_test(keys_that_share_a_home_are_kept),
        cmocka_unit_test(no_key_hides_another_in_its_home),
        cmocka_unit_test(growing_in_place_takes_the_keys_along),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
