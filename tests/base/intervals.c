/* A table of intervals gives one answer, however much of it has been sorted. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/container/intervals.h"
#include "base/hash.h"

static uint64_t draw(uint64_t *seed, uint64_t limit)
{
    return hash_word(1, ++*seed) % limit;
}

/* The rule in the header, word for word. */
static const struct interval *expected_at(const struct intervals *table, uint64_t address)
{
    const struct interval *all = table->all.items;
    for (uint64_t start = address + 1; start-- > 0;) {
        const struct interval *longest = NULL;
        for (size_t i = 0; i < table->all.count; i++)
            if (all[i].start == start && all[i].end > (longest ? longest->end : address))
                longest = &all[i];
        if (longest)
            return longest;
    }
    return NULL;
}

static void searches_follow_the_rule_as_the_table_grows(void **state)
{
    (void)state;
    uint64_t seed = 0;
    for (uint64_t longest = 1; longest <= 256; longest *= 4) {
        struct arena arena = {0};
        struct intervals table = {0};
        for (uint64_t added = 0; added < 200; added++) {
            uint64_t start = draw(&seed, 300);
            uint64_t end = start + 1 + draw(&seed, longest);
            assert_true(interval_add(&table.all, start, end, added, &arena));
            for (int i = 0; i < 10; i++) {
                uint64_t address = draw(&seed, 400);
                assert_ptr_equal(intervals_find(&table, address, &arena),
                                 expected_at(&table, address));
            }
        }
        assert_true(table.sorted > 100);
        arena_release(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(searches_follow_the_rule_as_the_table_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
