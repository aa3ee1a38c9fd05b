/* CIEs and FDEs in every version, length, augmentation and pointer encoding, and their search. */
#include <string.h>

#include "cfi/table.h"
#include "support/table.h"
#include "unspool/base.h"

enum {
    SECTION = 0x4000,
    TEXT = 0x100000,
    DATA = 0x200000,
    MARK = 0x4a /* An instruction. */
};

static struct builder {
    uint8_t bytes[1 << 14];
    size_t size;
    bool is_debug_frame;
    bool is_64_bit;
} built;

static void put(const void *bytes, size_t size)
{
    memcpy(built.bytes + built.size, bytes, size);
    built.size += size;
}

/* Adds a CIE or, with the offset of one, an FDE, whose program is MARK. Returns its offset. */
static size_t put_entry(const size_t *cie, const struct bytes *body)
{
    size_t offset = built.size, length_size = built.is_64_bit ? 8 : 4;
    /* In .eh_frame, the ID has four bytes whatever the length has. */
    size_t id_size = built.is_debug_frame ? length_size : 4;
    uint64_t length = id_size + body->size + 1;
    if (built.is_64_bit)
        put((uint8_t[]){U32(0xffffffff)}, 4);
    put(&length, length_size);

    uint64_t id = built.is_debug_frame ? UINT64_MAX : 0;
    if (cie)
        id = built.is_debug_frame ? *cie : built.size - *cie;
    put(&id, id_size);
    put(body->data, body->size);
    put((uint8_t[]){MARK}, 1);
    return offset;
}

static struct cfi_section built_section(void)
{
    return (struct cfi_section){
        .format = {.arch = &arch_x86_64,
                   .is_debug_frame = built.is_debug_frame,
                   .text_base = TEXT,
                   .data_base = DATA},
        .bytes = region_over(built.bytes, built.size, ORDER_LITTLE),
        .address = SECTION,
    };
}

static int build_and_read(const struct bytes *cie_body, const struct bytes *fde_body,
                          struct cfi_fde *fde)
{
    size_t cie = put_entry(NULL, cie_body), offset = put_entry(&cie, fde_body);
    struct cfi_section section = built_section();
    int result = cfi_read_fde(&section, offset, fde);
    if (result == 0) {
        /* Both programs start in the right place only if every field before had the right size. */
        assert_true(reader_left(&fde->cie.program.in) == 1 && *fde->cie.program.in.at == MARK);
        assert_true(reader_left(&fde->program.in) == 1 && *fde->program.in.at == MARK);
    }
    return result;
}

/* A code factor of 4, a data factor of -8 and return column 16. */
#define FACTORS 4, 0x78, 16
#define RANGE U64(0x1000), U64(0x20)

enum {
    EH_FRAME = 0,
    DEBUG_FRAME = 1,
    LONG = 2,
    SIGNAL = 4,
    DAMAGED = 8
};

static const struct format {
    const char *name;
    unsigned flags;
    struct bytes cie;
    struct bytes fde;
} formats[] = {
    {"version_1", EH_FRAME, BYTES(1, 0, FACTORS), BYTES(RANGE)},
    {"version_3_has_a_long_return_column", EH_FRAME, BYTES(3, 0, 4, 0x78, 0x90, 0), BYTES(RANGE)},
    {"version_4_has_address_and_segment_sizes", EH_FRAME, BYTES(4, 0, 8, 0, FACTORS), BYTES(RANGE)},
    {"eh_frame_with_64_bit_lengths", EH_FRAME | LONG, BYTES(1, 0, FACTORS), BYTES(RANGE)},
    {"debug_frame", DEBUG_FRAME, BYTES(1, 0, FACTORS), BYTES(RANGE)},
    {"debug_frame_with_64_bit_lengths", DEBUG_FRAME | LONG, BYTES(3, 0, FACTORS), BYTES(RANGE)},
    {"debug_frame_with_short_addresses", DEBUG_FRAME, BYTES(4, 0, 4, 0, FACTORS),
     BYTES(U32(0x1000), U32(0x20))},
    {"z_skips_the_augmentation_data", EH_FRAME, BYTES(1, 'z', 0, FACTORS, 2, 9, 9),
     BYTES(RANGE, 1, 9)},
    {"s_marks_a_signal_frame", SIGNAL, BYTES(1, 'z', 'S', 0, FACTORS, 0), BYTES(RANGE, 0)},
    {"b_and_g_take_no_data", EH_FRAME, BYTES(1, 'z', 'B', 'G', 'R', 0, FACTORS, 1, 0x02),
     BYTES(U16(0x1000), U16(0x20), 0)},
    {"version_2_does_not_exist", DAMAGED, BYTES(2, 0, FACTORS), BYTES(RANGE)},
    {"an_unknown_augmentation_without_z", DAMAGED, BYTES(1, 'q', 0, FACTORS), BYTES(RANGE)},
    {"an_unterminated_augmentation", DAMAGED, BYTES(1, 'z', 'R'), BYTES(RANGE)},
    {"augmentation_data_past_the_end", DAMAGED, BYTES(1, 'z', 0, FACTORS, 99), BYTES(RANGE, 0)},
    {"an_fde_too_short_for_its_range", DAMAGED, BYTES(1, 0, FACTORS), BYTES(U64(0x1000), 0x20)},
};

static void check_format(void **state)
{
    const struct format *format = *state;
    built = (struct builder){.is_debug_frame = format->flags & DEBUG_FRAME,
                             .is_64_bit = format->flags & LONG};
    struct cfi_fde fde;
    int result = build_and_read(&format->cie, &format->fde, &fde);
    assert_int_equal(result, format->flags & DAMAGED ? UNSPOOL_ERROR_BAD_CFI : 0);
    if (result != 0)
        return;
    assert_int_equal(fde.start, 0x1000);
    assert_int_equal(fde.end, 0x1020);
    assert_int_equal(fde.cie.code_alignment, 4);
    assert_int_equal(fde.cie.data_alignment, -8);
    assert_int_equal(fde.cie.return_column, 16);
    assert_int_equal(fde.cie.is_signal_frame, (format->flags & SIGNAL) != 0);
}

/* With the CIE of check_encoding, the LSDA pointer is at this address. */
enum {
    FIELD = SECTION + 18 + 8 + 16 + 1,
    FUNCTION = 0x1000,
    INVALID = 1
};

static const struct encoding {
    const char *name;
    uint8_t encoding;
    struct bytes bytes;
    int64_t value;
} encodings[] = {
    {"absptr", 0x00, BYTES(U64(0x1122334455667788)), 0x1122334455667788},
    {"uleb128", 0x01, BYTES(0xb9, 0x64), 12857},
    {"udata2", 0x02, BYTES(U16(0xfffe)), 0xfffe},
    {"udata4", 0x03, BYTES(U32(0xfffffffe)), 0xfffffffe},
    {"udata8", 0x04, BYTES(U64(0x100000002)), 0x100000002},
    {"signed", 0x08, BYTES(U64(-2)), -2},
    {"sleb128", 0x09, BYTES(0xff, 0x7e), -129},
    {"sdata2", 0x0a, BYTES(U16(-2)), -2},
    {"sdata4", 0x0b, BYTES(U32(-2)), -2},
    {"sdata8", 0x0c, BYTES(U64(-2)), -2},
    {"pcrel", 0x1b, BYTES(U32(-0x10)), FIELD - 0x10},
    {"pcrel_zero_is_no_pointer", 0x1b, BYTES(U32(0)), 0},
    {"textrel", 0x23, BYTES(U32(0x10)), TEXT + 0x10},
    {"datarel", 0x3b, BYTES(U32(-0x10)), DATA - 0x10},
    {"funcrel", 0x42, BYTES(U16(0x10)), FUNCTION + 0x10},
    {"aligned", 0x50, BYTES(9, 9, 9, 9, 9, U64(0x7777)), 0x7777},
    {"indirect", 0x9b, BYTES(U32(0x10)), FIELD + 0x10},
    {"omit", 0xff, BYTES(9), 0},
    {"an_unknown_format", 0x05, BYTES(U64(8)), INVALID},
    {"an_unknown_base", 0x63, BYTES(U32(8)), INVALID},
    {"a_pointer_past_its_data", 0x04, BYTES(U32(8)), INVALID},
};

static void check_encoding(void **state)
{
    const struct encoding *row = *state;
    built = (struct builder){0};
    struct bytes cie = BYTES(1, 'z', 'L', 0, FACTORS, 1, row->encoding);
    struct bytes body = BYTES(U64(FUNCTION), U64(0x20), (uint8_t)row->bytes.size);
    memcpy(body.data + body.size, row->bytes.data, row->bytes.size);
    body.size += row->bytes.size;

    struct cfi_fde fde;
    int result = build_and_read(&cie, &body, &fde);
    assert_int_equal(result, row->value == INVALID ? UNSPOOL_ERROR_BAD_CFI : 0);
    if (result != 0)
        return;
    assert_int_equal(fde.lsda.value, row->value);
    assert_int_equal(fde.lsda.is_indirect, row->encoding == 0x9b);
}

static void p_l_and_r_are_read_in_the_order_of_their_letters(void **state)
{
    (void)state;
    built = (struct builder){0};
    struct bytes cie = BYTES(1, 'z', 'R', 'P', 'L', 0, FACTORS, 5, 0x1b, 0x82, U16(0x3000), 0x02);
    struct bytes body = BYTES(U32(-0x1000), U32(0x20), 2, U16(0x5000));
    struct cfi_fde fde;
    assert_int_equal(build_and_read(&cie, &body, &fde), 0);
    /* The length has the format of the start, but not its base. */
    assert_int_equal(fde.start, SECTION + 24 + 8 - 0x1000);
    assert_int_equal(fde.end - fde.start, 0x20);
    assert_true(fde.cie.personality.value == 0x3000 && fde.cie.personality.is_indirect);
    assert_int_equal(fde.lsda.value, 0x5000);
}

/* Function N covers 0x30 of the 0x40 bytes at TEXT + N * 0x40. The FDEs are out of order. */
enum {
    FUNCTIONS = 101,
    STRIDE = 0x40,
    COVERED = 0x30
};

static void build_functions(size_t offsets[FUNCTIONS])
{
    built = (struct builder){0};
    size_t cie = put_entry(NULL, &(struct bytes)BYTES(1, 0, FACTORS));
    for (size_t i = 0; i < FUNCTIONS; i++) {
        size_t number = i * 37 % FUNCTIONS;
        offsets[number] =
            put_entry(&cie, &(struct bytes)BYTES(U64(TEXT + number * STRIDE), U64(COVERED)));
    }
    put((uint8_t[]){U32(0)}, 4);
}

static void check_search(const struct cfi_table *table)
{
    for (uint64_t address = TEXT - STRIDE; address < TEXT + (FUNCTIONS + 1) * STRIDE; address++) {
        bool covered = address - TEXT < FUNCTIONS * STRIDE && address % STRIDE < COVERED;
        struct cfi_fde fde;
        assert_int_equal(cfi_find_fde(table, address, &fde),
                         covered ? 0 : UNSPOOL_ERROR_NO_UNWIND_DATA);
        assert_true(!covered || fde.start == address - address % STRIDE);
    }
}

static void a_section_is_searched_with_and_without_an_index(void **state)
{
    (void)state;
    size_t offsets[FUNCTIONS];
    build_functions(offsets);
    struct cfi_table table = {.section = built_section()};
    check_search(&table);

    static struct arena arena;
    assert_int_equal(cfi_build_index(&table, TEXT, DATA, &arena), 0);
    assert_int_equal(table.index_count, FUNCTIONS);
    check_search(&table);
    arena_release(&arena);
}

static void a_header_is_searched_by_its_table(void **state)
{
    (void)state;
    enum {
        HEADER = 0x3000,
        PROLOGUE = 12
    };
    size_t offsets[FUNCTIONS];
    build_functions(offsets);
    uint8_t header[PROLOGUE + 8 * FUNCTIONS] = {
        1, 0x1b, 0x03, 0x3b, U32(SECTION - (HEADER + 4)), U32(FUNCTIONS)};
    for (size_t i = 0; i < FUNCTIONS; i++) {
        uint8_t entry[] = {U32(TEXT + i * STRIDE - HEADER), U32(SECTION + offsets[i] - HEADER)};
        memcpy(header + PROLOGUE + 8 * i, entry, sizeof entry);
    }

    struct cfi_table table = {.section = built_section()};
    table.header = (struct cfi_header){.address = HEADER,
                                       .bytes = region_over(header, sizeof header, ORDER_LITTLE)};
    assert_int_equal(cfi_parse_header(&table.section.format, &table.header), 0);
    assert_int_equal(table.header.eh_frame, SECTION);
    assert_int_equal(table.header.count, FUNCTIONS);
    check_search(&table);

    header[2] = header[3] = 0xff;
    table.header =
        (struct cfi_header){.address = HEADER, .bytes = region_over(header, 8, ORDER_LITTLE)};
    assert_int_equal(cfi_parse_header(&table.section.format, &table.header), 0);
    assert_int_equal(table.header.count, 0);
    check_search(&table);
}

static void a_scan_goes_on_after_a_damaged_entry(void **state)
{
    (void)state;
    size_t offsets[FUNCTIONS];
    build_functions(offsets);
    built.bytes[offsets[37] + 7] = 0x7f; /* Its CIE is now far outside the section. */
    struct cfi_section section = built_section();
    struct cfi_scan scan = {.section = &section};
    struct cfi_fde fde;
    size_t good = 0, damaged = 0;
    for (int result; (result = cfi_scan_next(&scan, &fde)) != 0;)
        *(result > 0 ? &good : &damaged) += 1;
    assert_int_equal(good, FUNCTIONS - 1);
    assert_int_equal(damaged, 1);
}

static void every_truncation_is_an_error(void **state)
{
    (void)state;
    built = (struct builder){0};
    size_t cie = put_entry(NULL, &(struct bytes)BYTES(1, 0, FACTORS));
    size_t offset = put_entry(&cie, &(struct bytes)BYTES(RANGE));
    while (built.size-- > 0) {
        struct cfi_section section = built_section();
        struct cfi_fde fde;
        assert_int_equal(cfi_read_fde(&section, offset, &fde), UNSPOOL_ERROR_BAD_CFI);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(p_l_and_r_are_read_in_the_order_of_their_letters),
        cmocka_unit_test(a_section_is_searched_with_and_without_an_index),
        cmocka_unit_test(a_header_is_searched_by_its_table),
        cmocka_unit_test(a_scan_goes_on_after_a_damaged_entry),
        cmocka_unit_test(every_truncation_is_an_error),
    };
    int failed = RUN_TABLE(formats, check_format) + RUN_TABLE(encodings, check_encoding);
    return failed + cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
