/* The tables behind the remote spaces: ranges, the page cache and perf maps. */
#include "base/hash.h"
#include "jit/perf_map.h"
#include "remote/pages.h"
#include "remote/ranges.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static uint64_t draw(uint64_t limit)
{
    static uint64_t counter;
    return hash_word(0, ++counter) % limit;
}

static void ranges_agree_with_an_array(void **state)
{
    (void)state;
    enum {
        SIZE = 64
    };
    int expected[SIZE] = {0};
    struct ranges ranges = {0};
    for (int round = 1; round < 2000; round++) {
        uint64_t start = draw(SIZE);
        uint64_t end = start + 1 + draw(1 + draw(SIZE - start));
        int value = draw(4) ? round : 0;
        if (value)
            *(int *)ranges_put(&ranges, start, end, sizeof value) = value;
        else
            assert_int_equal(ranges_cut(&ranges, start, end), 0);
        for (uint64_t address = 0; address < SIZE; address++) {
            if (address >= start && address < end)
                expected[address] = value;
            const int *found = range_value(ranges_find(&ranges, address));
            assert_int_equal(found ? *found : 0, expected[address]);
        }
        uint64_t lowest = start;
        while (lowest < SIZE && !expected[lowest])
            lowest++;
        assert_ptr_equal(ranges_next(&ranges, start), ranges_find(&ranges, lowest));
    }
    assert_null(ranges_find(&ranges, UINT64_MAX));
    ranges_clear(&ranges);
}

/* Of every five pages, the last one and a half are a hole. */
static bool is_mapped(uint64_t address)
{
    return address % (5 * SMALLEST_PAGE_SIZE) < 7 * SMALLEST_PAGE_SIZE / 2;
}

static size_t fetch_pattern(void *data, uint64_t address, void *buffer, size_t size)
{
    (void)data;
    size_t count = 0;
    for (; count < size && is_mapped(address + count); count++)
        ((uint8_t *)buffer)[count] = (uint8_t)((address + count) % 251);
    return count;
}

static void cached_reads_agree_with_direct_ones(void **state)
{
    (void)state;
    static struct page_cache cache = {.fetch = fetch_pattern};
    for (int round = 0; round < 3000; round++) {
        uint8_t expected[3000], actual[sizeof expected];
        uint64_t address = draw(3 * CACHED_PAGES * SMALLEST_PAGE_SIZE);
        size_t size = (size_t)draw(sizeof expected);
        bool is_whole = fetch_pattern(NULL, address, expected, size) == size;
        assert_int_equal(page_cache_read(&cache, address, actual, size) == 0, is_whole);
        if (is_whole)
            assert_memory_equal(actual, expected, size);
    }
}

static const char *name_at(struct perf_map *map, uint64_t address)
{
    const struct perf_symbol *symbol = perf_map_find(map, address);
    return symbol ? symbol->name : "none";
}

static void perf_map_lines_are_taken_whole_and_in_order(void **state)
{
    (void)state;
    static const char text[] = "1000 100 old name\n"
                               "0x10A0 0X10  JS:*new a.js:1\r\n"
                               "2000 0 empty\n"
                               "3000 10\n"
                               "40g0 10 bad digit\n"
                               "10000000000005000 10 too long\n"
                               "ffffffffffffff00 6200 wraps\n"
                               "7000 10 half writ";
    struct arena arena = {0};
    struct perf_map map = {.arena = &arena};
    assert_int_equal(perf_map_parse(&map, text, sizeof text - 1), strstr(text, "7000") - text);
    assert_string_equal(name_at(&map, 0x109f), "old name");
    assert_string_equal(name_at(&map, 0x10a0), "JS:*new a.js:1");
    assert_string_equal(name_at(&map, 0x10b0), "old name");
    const uint64_t unnamed[] = {0x40, 0x1100, 0x2000, 0x3000, 0x4000, 0x5000, 0x6000, 0x7000};
    for (size_t i = 0; i < sizeof unnamed / sizeof *unnamed; i++)
        assert_string_equal(name_at(&map, unnamed[i]), "none");
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_agree_with_an_array),
        cmocka_unit_test(cached_reads_agree_with_direct_ones),
        cmocka_unit_test(perf_map_lines_are_taken_whole_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
