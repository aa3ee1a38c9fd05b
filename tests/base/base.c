/* The pieces that every parser stands on: the reader, the arena, sorting, text and sized options.
 */
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/container/sort.h"
#include "base/options.h"
#include "base/reader.h"
#include "base/text.h"
#include "os/proc/maps.h"
#include "support/table.h"
#include "unspool/base.h"

/* The examples of DWARF 5, tables 7.7 and 7.8, and the ends of the range. */
static const struct leb128 {
    const char *name;
    struct bytes bytes;
    uint64_t as_unsigned;
    int64_t as_signed;
} numbers[] = {
    {"leb128_of_2", BYTES(2), 2, 2},
    {"leb128_of_minus_2", BYTES(0x7e), 126, -2},
    {"leb128_of_127", BYTES(0xff, 0), 127, 127},
    {"leb128_of_minus_128", BYTES(0x80, 0x7f), 16256, -128},
    {"leb128_of_129", BYTES(0x81, 1), 129, 129},
    {"leb128_with_padding", BYTES(0x82, 0x80, 0x80, 0), 2, 2},
    {"leb128_of_63_bits", BYTES(U64(UINT64_MAX), 0xff, 0), INT64_MAX, INT64_MAX},
};

static void check_leb128(void **state)
{
    const struct leb128 *number = *state;
    struct reader in = reader_over(number->bytes.data, number->bytes.size, ORDER_LITTLE),
                  again = in;
    assert_int_equal(read_uleb(&in), number->as_unsigned);
    assert_int_equal(read_sleb(&again), number->as_signed);
    assert_true(!in.overrun && reader_left(&in) == 0 && reader_left(&again) == 0);

    in = reader_over(number->bytes.data, number->bytes.size - 1, ORDER_LITTLE);
    read_uleb(&in);
    assert_true(in.overrun);
}

static void an_overrun_reads_zero_and_is_remembered(void **state)
{
    (void)state;
    static const uint8_t bytes[] = {1, 2, 3, 4, 5};
    struct reader in = reader_over(bytes, sizeof bytes, ORDER_LITTLE);
    assert_int_equal(read_u16(&in), 0x0201);
    assert_int_equal(read_u32(&in), 0);
    reader_seek(&in, 0);
    assert_int_equal(read_u8(&in), 0);
    assert_true(in.overrun);
}

static void arena_blocks_are_zeroed_aligned_and_apart(void **state)
{
    (void)state;
    static struct arena arena;
    uint8_t *blocks[64];
    for (size_t i = 0; i < 64; i++) {
        size_t size = 1 + i * i * i;
        blocks[i] = arena_allocate(&arena, size);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % 16, 0);
        assert_true(blocks[i][0] == 0 && blocks[i][size - 1] == 0);
        memset(blocks[i], (int)i + 1, size);
    }
    for (size_t i = 0; i < 64; i++)
        assert_true(blocks[i][0] == i + 1 && blocks[i][i * i * i] == i + 1);
    assert_null(arena_allocate(&arena, SIZE_MAX - 8));
    assert_null(arena_allocate_array(&arena, UINT64_C(1) << 61, 16));
    arena_release(&arena);
}

static void sorting_is_stable_at_every_length(void **state)
{
    (void)state;
    for (size_t count = 0; count <= 200; count++) {
        struct pair pairs[200], scratch[100];
        uint64_t sum = 0;
        size_t small = 0;
        for (size_t i = 0; i < count; i++) {
            pairs[i] = (struct pair){(i * i * 7919 + count) % 23, i};
            small += pairs[i].key <= 11;
        }
        pairs_sort(pairs, count, scratch);
        for (size_t i = 1; i < count; i++)
            assert_true(pairs[i - 1].key * 200 + pairs[i - 1].value <
                        pairs[i].key * 200 + pairs[i].value);
        for (size_t i = 0; i < count; i++)
            sum += pairs[i].value + 1;
        assert_int_equal(sum, count * (count + 1) / 2);
        assert_int_equal(pairs_rank(pairs, count, 11), small);
    }
}

static void digits_end_at_the_base_or_the_size(void **state)
{
    (void)state;
    static const char *const texts[] = {"", "x1", "907f", "Ab3g", "18446744073709551615 1"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char *end;
        struct reader in = reader_over(texts[i], strlen(texts[i]), ORDER_HOST);
        assert_int_equal(read_digits(&in, 10), strtoull(texts[i], &end, 10));
        assert_true(in.at == (uint8_t *)end && !in.overrun);
    }
    assert_int_equal(parse_digits("Ab3g", 4, 16), 0xab3);
    assert_int_equal(parse_digits("907f", 2, 16), 0x90);
}

static void text_keeps_a_terminated_prefix(void **state)
{
    (void)state;
    static const char whole[] = "#007 00ff 18446744073709551615";
    for (size_t size = 1; size <= sizeof whole; size++) {
        char buffer[sizeof whole];
        struct text text = text_over(buffer, size);
        text_add(&text, "#");
        text_add_decimal(&text, 7, 3);
        text_add(&text, " ");
        text_add_hex(&text, 255, 4);
        text_add_bytes(&text, " unused", 1);
        text_add_decimal(&text, UINT64_MAX, 0);
        assert_true(strlen(buffer) == size - 1 && memcmp(buffer, whole, size - 1) == 0);
        assert_int_equal(text_is_truncated(&text), size < sizeof whole);
    }
}

static void a_mapping_keeps_spaces_in_its_path(void **state)
{
    (void)state;
    static const char line[] = "7f00-7f80 r-xp 0000a000 08:01 42     /lib/a b.so (deleted)";
    struct mapping mapping;
    assert_true(maps_parse_line(line, strlen(line), &mapping));
    assert_true(mapping.start == 0x7f00 && mapping.end == 0x7f80 && mapping.offset == 0xa000);
    assert_true(mapping.readable && !mapping.writable && mapping.executable && mapping.deleted);
    assert_int_equal(mapping.inode, 42);
    assert_int_equal(mapping.path_length, strlen("/lib/a b.so"));
    assert_false(maps_parse_line(line, 12, &mapping));
}

static void options_from_older_and_newer_headers(void **state)
{
    (void)state;
    size_t ours[3] = {9, 9, 9}, theirs[4] = {2 * sizeof(size_t), 5, 6, 0};
    assert_int_equal(options_copy(ours, sizeof ours, theirs), 0);
    assert_true(ours[1] == 5 && ours[2] == 0);
    theirs[0] = sizeof theirs;
    assert_int_equal(options_copy(ours, sizeof ours, theirs), 0);
    assert_int_equal(ours[2], 6);
    theirs[3] = 1;
    assert_int_equal(options_copy(ours, sizeof ours, theirs), UNSPOOL_ERROR_UNSUPPORTED);
    const size_t absurd[] = {0, sizeof(void *), 2 * sizeof(void *) - 2, SIZE_MAX - 7};
    for (size_t i = 0; i < sizeof absurd / sizeof *absurd; i++) {
        theirs[0] = absurd[i];
        assert_int_equal(options_copy(ours, sizeof ours, theirs), UNSPOOL_ERROR_INVALID_ARGUMENT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overrun_reads_zero_and_is_remembered),
        cmocka_unit_test(arena_blocks_are_zeroed_aligned_and_apart),
        cmocka_unit_test(sorting_is_stable_at_every_length),
        cmocka_unit_test(digits_end_at_the_base_or_the_size),
        cmocka_unit_test(text_keeps_a_terminated_prefix),
        cmocka_unit_test(a_mapping_keeps_spaces_in_its_path),
        cmocka_unit_test(options_from_older_and_newer_headers),
    };
    return RUN_TABLE(numbers, check_leb128) + cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
