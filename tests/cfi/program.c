/* Each call frame instruction of DWARF 5, section 6.4.2, and the vendor ones. Opcodes are the
 * standard's numbers, so that a wrong constant in the library shows. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cfi/row.h"
#include "support/table.h"

/* Every program runs after this CIE, with a code factor of 4 and a data factor of -8. */
static const uint8_t cie_program[] = {0x0c, 7, 8, 0x90, 1};
#define START UINT64_C(0x1000)
#define END UINT64_C(0x100000000000)
#define INITIAL "r7+8 r16=c-8"
#define MINUS(number) (0x80 - (number)) /* As one byte of SLEB128. */

static const struct program {
    const char *name;
    struct bytes bytes;
    const char *row; /* NULL if the program is damaged. */
    uint64_t at;     /* An offset into the function. */
} programs[] = {
    {"nop_keeps_the_initial_row", BYTES(0x00, 0x00), INITIAL, 0},

    {"advance_loc_is_factored", BYTES(0x43, 0x0e, 16), "r7+16 r16=c-8", 12},
    {"advance_loc_stops_before_its_target", BYTES(0x43, 0x0e, 16), INITIAL, 11},
    {"advance_loc1", BYTES(0x02, 200, 0x0e, 16, 0x41, 0x0e, 24), "r7+16 r16=c-8", 800},
    {"advance_loc2", BYTES(0x03, U16(0x8001), 0x0e, 16, 0x41, 0x0e, 24), "r7+16 r16=c-8", 0x20004},
    {"advance_loc4", BYTES(0x04, U32(0x80000001), 0x0e, 16, 0x41, 0x0e, 24), "r7+16 r16=c-8",
     0x200000004},
    {"mips_advance_loc8", BYTES(0x1d, U64(0x100000000), 0x0e, 16, 0x41, 0x0e, 24), "r7+16 r16=c-8",
     0x400000000},
    {"set_loc_is_absolute", BYTES(0x01, U64(START + 7), 0x0e, 16), "r7+16 r16=c-8", 7},
    {"set_loc_stops_before_its_target", BYTES(0x01, U64(START + 7), 0x0e, 16), INITIAL, 6},

    {"def_cfa_is_not_factored", BYTES(0x0c, 6, 0x90, 0x01), "r6+144 r16=c-8", 0},
    {"def_cfa_sf_is_factored", BYTES(0x12, 6, MINUS(3)), "r6+24 r16=c-8", 0},
    {"def_cfa_register_keeps_the_offset", BYTES(0x0d, 6), "r6+8 r16=c-8", 0},
    {"def_cfa_offset_keeps_the_register", BYTES(0x0e, 48), "r7+48 r16=c-8", 0},
    {"def_cfa_offset_sf_is_factored", BYTES(0x13, 2), "r7-16 r16=c-8", 0},
    {"def_cfa_offset_beyond_32_bits", BYTES(0x0e, 0x80, 0x80, 0x80, 0x80, 0x20),
     "r7+8589934592 r16=c-8", 0},
    {"def_cfa_expression", BYTES(0x0f, 3, 0x76, 0x78, 0x06), "exp:767806 r16=c-8", 0},
    {"def_cfa_replaces_an_expression", BYTES(0x0f, 1, 0x30, 0x0c, 7, 32), "r7+32 r16=c-8", 0},

    {"offset_is_factored", BYTES(0x83, 2), "r7+8 r3=c-16 r16=c-8", 0},
    {"offset_extended", BYTES(0x05, 12, 0x80, 0x01), "r7+8 r12=c-1024 r16=c-8", 0},
    {"offset_extended_sf", BYTES(0x11, 12, MINUS(2)), "r7+8 r12=c+16 r16=c-8", 0},
    {"gnu_negative_offset_extended", BYTES(0x2f, 12, 2), "r7+8 r12=c+16 r16=c-8", 0},
    {"val_offset", BYTES(0x14, 12, 4), "r7+8 r12=v-32 r16=c-8", 0},
    {"val_offset_sf", BYTES(0x15, 12, MINUS(4)), "r7+8 r12=v+32 r16=c-8", 0},
    {"undefined", BYTES(0x07, 16), "r7+8 r16=u", 0},
    {"same_value", BYTES(0x83, 2, 0x08, 3), "r7+8 r3=s r16=c-8", 0},
    {"register", BYTES(0x09, 16, 2), "r7+8 r16=r2", 0},
    {"expression", BYTES(0x10, 6, 2, 0x76, 0), "r7+8 r6=exp:7600 r16=c-8", 0},
    {"val_expression", BYTES(0x16, 6, 1, 0x31), "r7+8 r6=vexp:31 r16=c-8", 0},
    {"a_later_rule_replaces_an_earlier", BYTES(0x83, 2, 0x83, 3), "r7+8 r3=c-24 r16=c-8", 0},

    {"restore_brings_back_the_cie_rule", BYTES(0x90, 5, 0xd0), INITIAL, 0},
    {"restore_drops_a_rule_that_the_cie_lacks", BYTES(0x83, 2, 0xc3), INITIAL, 0},
    {"restore_extended", BYTES(0x90, 5, 0x06, 16), INITIAL, 0},
    {"restore_state_restores_the_cfa", BYTES(0x0e, 32, 0x0a, 0x0c, 6, 16, 0x0b), "r7+32 r16=c-8",
     0},
    {"restore_state_restores_registers", BYTES(0x83, 2, 0x0a, 0xc3, 0x86, 3, 0x0b),
     "r7+8 r3=c-16 r16=c-8", 0},
    {"restore_state_keeps_the_location", BYTES(0x0a, 0x0e, 16, 0x42, 0x0b, 0x41, 0x0e, 24), INITIAL,
     11},
    {"a_row_between_remember_and_restore", BYTES(0x0a, 0x41, 0x0e, 16, 0x41, 0x0b), "r7+16 r16=c-8",
     4},
    {"states_nest", BYTES(0x0a, 0x0e, 16, 0x0a, 0x0e, 24, 0x41, 0x0b, 0x41, 0x0b), "r7+16 r16=c-8",
     4},
    {"a_state_need_not_be_restored", BYTES(0x0a, 0x0e, 16), "r7+16 r16=c-8", 100},
    {"gnu_args_size_leaves_the_cfa_alone", BYTES(0x2e, 32), INITIAL " args=32", 0},

    {"an_unknown_opcode_is_an_error", BYTES(0x17), NULL, 0},
    {"another_cpus_opcode_is_an_error", BYTES(0x2d), NULL, 0},
    {"restore_state_needs_a_state", BYTES(0x0b), NULL, 0},
    {"a_missing_operand_is_an_error", BYTES(0x0c, 7), NULL, 0},
    {"an_unfinished_number_is_an_error", BYTES(0x0e, 0x80), NULL, 0},
    {"an_expression_past_the_end_is_an_error", BYTES(0x10, 6, 9, 0x30), NULL, 0},
};

static struct cfi_fde fde_over(const struct arch *arch, const void *program, size_t size)
{
    return (struct cfi_fde){
        .format = {.arch = arch},
        .cie = {.code_alignment = 4,
                .data_alignment = -8,
                .return_column = 16,
                .address_size = 8,
                .program = {.in = reader_over(cie_program, sizeof cie_program, ORDER_LITTLE)}},
        .start = START,
        .end = END,
        .program = {.in = reader_over(program, size, ORDER_LITTLE)},
    };
}

static void print_expression(FILE *out, const char *kind, struct reader expression)
{
    fprintf(out, "%s:", kind);
    while (reader_left(&expression) > 0)
        fprintf(out, "%02x", read_u8(&expression));
}

static void print_rule(FILE *out, const struct cfi_fde *fde, const struct cfi_rule *rule)
{
    static const char *const spellings[] = {
        [UNSPOOL_CFI_UNDEFINED] = "u",        [UNSPOOL_CFI_SAME_VALUE] = "s",
        [UNSPOOL_CFI_OFFSET] = "c",           [UNSPOOL_CFI_VAL_OFFSET] = "v",
        [UNSPOOL_CFI_REGISTER] = "r",         [UNSPOOL_CFI_EXPRESSION] = "exp",
        [UNSPOOL_CFI_VAL_EXPRESSION] = "vexp"};
    const char *spelling = spellings[rule->kind];
    if (rule->kind == UNSPOOL_CFI_EXPRESSION || rule->kind == UNSPOOL_CFI_VAL_EXPRESSION)
        print_expression(out, spelling, cfi_rule_expression(fde, rule));
    else if (rule->kind == UNSPOOL_CFI_REGISTER)
        fprintf(out, "r%d", rule->operand);
    else if (rule->kind == UNSPOOL_CFI_OFFSET || rule->kind == UNSPOOL_CFI_VAL_OFFSET)
        fprintf(out, "%s%+d", spelling, rule->operand);
    else
        fputs(spelling, out);
}

static void assert_row(const struct cfi_fde *fde, const struct cfi_row *row, const char *want)
{
    char text[256];
    FILE *out = fmemopen(text, sizeof text, "w");
    if (row->cfa.kind == UNSPOOL_CFI_REGISTER)
        fprintf(out, "r%d%+" PRId64, row->cfa.column, row->cfa_offset);
    else
        print_rule(out, fde, &row->cfa);
    for (unsigned column = 0; column < 256; column++) {
        const struct cfi_rule *rule = cfi_row_rule(row, column);
        if (rule) {
            fprintf(out, " r%u=", column);
            print_rule(out, fde, rule);
        }
    }
    if (row->arguments_size)
        fprintf(out, " args=%" PRIu64, row->arguments_size);
    fclose(out);
    assert_string_equal(text, want);
}

static int find_row(const struct cfi_fde *fde, uint64_t at, bool tracked_only, struct cfi_row *row)
{
    static struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    *row = (struct cfi_row){.capacity = CFI_TRACKED_COLUMNS, .rules = rules};
    return cfi_find_row(fde, START + at, tracked_only, row);
}

enum {
    FOUND = 1
};

static int check_listed_row(void *data, const struct cfi_fde *fde, const struct cfi_row *row)
{
    const struct program *program = data;
    if (!program->row || !range_holds(row->start, row->end, START + program->at))
        return 0;
    assert_row(fde, row, program->row);
    return FOUND;
}

/* Finding one row and listing all of them are separate interpreters' loops, and must agree. */
static void check_program(void **state)
{
    static struct cfi_listing listing;
    const struct program *program = *state;
    struct cfi_fde fde = fde_over(&arch_x86_64, program->bytes.data, program->bytes.size);
    int error = program->row ? 0 : UNSPOOL_ERROR_BAD_CFI;

    struct cfi_row row;
    assert_int_equal(find_row(&fde, program->at, true, &row), error);
    if (program->row) {
        assert_row(&fde, &row, program->row);
        assert_true(range_holds(row.start, row.end, START + program->at));
    }
    assert_int_equal(cfi_list_rows(&fde, &listing, check_listed_row, *state),
                     error ? error : FOUND);
    assert_int_equal(cfi_check_program(&fde), error);
}

static void untracked_registers_are_skipped(void **state)
{
    (void)state;
    uint8_t program[3 * 60 + 2] = {0x83, 2};
    for (size_t i = 0; i < 60; i++)
        memcpy(program + 2 + 3 * i, (uint8_t[]){0x05, (uint8_t)(67 + i), 4}, 3);
    struct cfi_fde fde = fde_over(&arch_x86_64, program, sizeof program);
    struct cfi_row row;
    assert_int_equal(find_row(&fde, 0, true, &row), 0);
    assert_row(&fde, &row, "r7+8 r3=c-16 r16=c-8");
    assert_int_equal(find_row(&fde, 0, false, &row), UNSPOOL_ERROR_LIMIT);
}

static void aarch64_accepts_negate_ra_state(void **state)
{
    (void)state;
    static const uint8_t program[] = {0x2d, 0x0e, 16};
    struct cfi_fde fde = fde_over(&arch_aarch64, program, sizeof program);
    struct cfi_row row;
    assert_int_equal(find_row(&fde, 0, false, &row), 0);
    assert_row(&fde, &row, "r7+16 r16=c-8");
}

/* AADWARF64 gives it a ULEB128 state and an SLEB128 offset. */
static void aarch64_accepts_set_ra_state(void **state)
{
    (void)state;
    static const uint8_t program[] = {0x2b, 2, 0x80, 0x7e, 0x0e, 16};
    struct cfi_fde fde = fde_over(&arch_aarch64, program, sizeof program);
    struct cfi_row row;
    assert_int_equal(find_row(&fde, 0, false, &row), 0);
    assert_row(&fde, &row, "r7+16 r16=c-8");
    fde = fde_over(&arch_aarch64, program, 3);
    assert_int_equal(cfi_check_program(&fde), UNSPOOL_ERROR_BAD_CFI);
    fde = fde_over(&arch_x86_64, program, sizeof program);
    assert_int_equal(cfi_check_program(&fde), UNSPOOL_ERROR_BAD_CFI);
}

/* AADWARF64, note 7: v8 is 72, and is the low part of z8, which is 104. */
static void a_register_with_two_numbers_has_one_rule(void **state)
{
    (void)state;
    static const uint8_t program[] = {0x05, 72, 2, 0x05, 104, 4, 0x41, 0x07, 104, 0x41, 0x06, 104};
    struct cfi_fde fde = fde_over(&arch_aarch64, program, sizeof program);
    struct cfi_row row;
    assert_int_equal(find_row(&fde, 0, false, &row), 0);
    assert_row(&fde, &row, INITIAL " r72=c-16 r104=c-32");
    for (uint64_t at = 0; at <= 8; at += 4) {
        assert_int_equal(find_row(&fde, at, true, &row), 0);
        assert_row(&fde, &row, at < 8 ? INITIAL " r72=c-32" : INITIAL);
    }
}

static void states_nest_up_to_a_limit(void **state)
{
    (void)state;
    uint8_t program[2 * CFI_REMEMBERED_STATES_LIMIT + 2];
    memset(program, 0x0a, sizeof program / 2);
    memset(program + sizeof program / 2, 0x0b, sizeof program / 2);
    struct cfi_fde fde = fde_over(&arch_x86_64, program + 1, sizeof program - 2);
    struct cfi_row row;
    assert_int_equal(find_row(&fde, 0, true, &row), 0);
    assert_row(&fde, &row, INITIAL);

    fde = fde_over(&arch_x86_64, program, sizeof program);
    assert_int_equal(cfi_check_program(&fde), UNSPOOL_ERROR_LIMIT);
}

static void assert_row_under_cie(struct bytes cie, struct bytes program, const char *want)
{
    struct cfi_fde fde = fde_over(&arch_x86_64, program.data, program.size);
    fde.cie.program.in = reader_over(cie.data, cie.size, ORDER_LITTLE);
    struct cfi_row row;
    assert_int_equal(cfi_check_program(&fde), want ? 0 : UNSPOOL_ERROR_BAD_CFI);
    assert_int_equal(find_row(&fde, 0, true, &row), want ? 0 : UNSPOOL_ERROR_BAD_CFI);
    if (want)
        assert_row(&fde, &row, want);
}

#define UNDER_CIE(program, want, ...)                                                              \
    assert_row_under_cie((struct bytes)BYTES(0x0c, 7, 8, 0x90, 1, __VA_ARGS__), program, want)

static void restore_goes_back_to_what_the_cie_ends_with(void **state)
{
    (void)state;
    const struct bytes save_and_restore = BYTES(0x83, 4, 0xc3);
    UNDER_CIE(save_and_restore, INITIAL, 0x83, 2, 0xc3);
    UNDER_CIE(save_and_restore, "r7+8 r3=c-24 r16=c-8", 0x83, 2, 0xc3, 0x83, 3);
    UNDER_CIE(save_and_restore, "r7+8 r3=c-16 r16=c-8", 0x83, 2, 0x0a, 0x83, 3, 0x0b);
}

static void a_cie_may_remember_a_state_if_it_restores_it(void **state)
{
    (void)state;
    const struct bytes nop = BYTES(0x00);
    UNDER_CIE(nop, INITIAL, 0x0a, 0x0e, 16, 0x0a, 0x83, 2, 0x0b, 0x86, 3, 0x0b);
    UNDER_CIE(nop, "r7+24 r16=c-8", 0x0a, 0x0e, 16, 0x0b, 0x0e, 24);
    UNDER_CIE(nop, NULL, 0x0a, 0x0e, 16);
    UNDER_CIE(nop, NULL, 0x0b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untracked_registers_are_skipped),
        cmocka_unit_test(aarch64_accepts_negate_ra_state),
        cmocka_unit_test(aarch64_accepts_set_ra_state),
        cmocka_unit_test(a_register_with_two_numbers_has_one_rule),
        cmocka_unit_test(states_nest_up_to_a_limit),
        cmocka_unit_test(restore_goes_back_to_what_the_cie_ends_with),
        cmocka_unit_test(a_cie_may_remember_a_state_if_it_restores_it),
    };
    return RUN_TABLE(programs, check_program) + cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
