/* Each operator that CFI may use, by its number in DWARF 5, section 7.7.1. */
#include <string.h>

#include "cfi/expression.h"
#include "support/table.h"
#include "unspool/base.h"

/* The frame: register N holds N * 0x100, and eight bytes at MEMORY can be read. */
enum {
    CFA = 0x7000,
    BIAS = 0x500000,
    ADDRESS = 0x800, /* Of the expression. */
    MEMORY = 0x700,
    LOST_REGISTER = 9
};

#define LIT(number) (0x30 + (number))
#define CONST1S(number) 0x09, (uint8_t)(number)
#define CONST8(number) 0x0e, U64(number)
#define BAD 0, UNSPOOL_ERROR_BAD_CFI

struct expression {
    const char *name;
    struct bytes bytes;
    int64_t value;
    int error;
};

static const struct expression expressions[] = {
    {"the_cfa_starts_on_the_stack", BYTES(0x96), CFA, 0},
    {"lit0", BYTES(0x30), 0, 0},
    {"lit31", BYTES(0x4f), 31, 0},
    {"addr_is_relocated", BYTES(0x03, U64(0x1234)), BIAS + 0x1234, 0},
    {"encoded_addr_is_relocated", BYTES(0xf1, 0x03, U32(0x1234)), BIAS + 0x1234, 0},
    {"encoded_addr_from_its_own_place", BYTES(0x96, 0xf1, 0x1b, U32(-16)), ADDRESS + 3 - 16, 0},
    {"encoded_addr_may_be_indirect", BYTES(0xf1, 0x9a, U16(MEMORY - ADDRESS - 2)),
     (int64_t)0x8877665544332281, 0},
    {"encoded_addr_from_the_data_base", BYTES(0xf1, 0x3b, U32(0)), BAD},
    {"const1u", BYTES(0x08, 0xfe), 0xfe, 0},
    {"const1s", BYTES(0x09, 0xfe), -2, 0},
    {"const2u", BYTES(0x0a, U16(0xfffe)), 0xfffe, 0},
    {"const2s", BYTES(0x0b, U16(0xfffe)), -2, 0},
    {"const4u", BYTES(0x0c, U32(0xfffffffe)), 0xfffffffe, 0},
    {"const4s", BYTES(0x0d, U32(0xfffffffe)), -2, 0},
    {"const8u", BYTES(0x0e, U64(0x1122334455667788)), 0x1122334455667788, 0},
    {"const8s", BYTES(0x0f, U64(-2)), -2, 0},
    {"constu", BYTES(0x10, 0xb9, 0x64), 12857, 0},
    {"consts", BYTES(0x11, 0xff, 0x7e), -129, 0},

    {"breg0", BYTES(0x70, 5), 5, 0},
    {"breg31_with_a_negative_offset", BYTES(0x8f, 0x78), 0x1f00 - 8, 0},
    {"bregx", BYTES(0x92, 40, 1), 0x2801, 0},
    {"a_lost_register_is_an_error", BYTES(0x70 + LOST_REGISTER, 0), 0,
     UNSPOOL_ERROR_UNKNOWN_REGISTER},
    {"deref", BYTES(0x77, 0, 0x06), (int64_t)0x8877665544332281, 0},
    {"deref_size_is_unsigned", BYTES(0x77, 0, 0x94, 1), 0x81, 0},
    {"deref_size_of_three", BYTES(0x77, 0, 0x94, 3), 0x332281, 0},
    {"deref_size_beyond_a_word", BYTES(0x77, 0, 0x94, 9), BAD},
    {"an_unreadable_address_is_an_error", BYTES(LIT(0), 0x06), 0, UNSPOOL_ERROR_UNREADABLE},

    {"dup", BYTES(LIT(3), 0x12, 0x22), 6, 0},
    {"drop", BYTES(LIT(3), LIT(4), 0x13), 3, 0},
    {"over", BYTES(LIT(3), LIT(4), 0x14), 3, 0},
    {"pick", BYTES(LIT(3), LIT(4), LIT(5), 0x15, 2), 3, 0},
    {"pick_below_the_stack", BYTES(0x15, 1), BAD},
    {"swap", BYTES(LIT(3), LIT(4), 0x16, 0x1c), 1, 0},
    {"rot_raises_the_second", BYTES(LIT(1), LIT(2), LIT(3), 0x17), 2, 0},
    {"rot_sinks_the_top", BYTES(LIT(1), LIT(2), LIT(3), 0x17, 0x13, 0x13), 3, 0},

    {"abs", BYTES(CONST1S(-5), 0x19), 5, 0},
    {"and", BYTES(LIT(12), LIT(10), 0x1a), 8, 0},
    {"div_is_signed", BYTES(CONST1S(-7), LIT(2), 0x1b), -3, 0},
    {"div_by_zero", BYTES(LIT(7), LIT(0), 0x1b), BAD},
    {"div_overflow_wraps", BYTES(CONST8(INT64_MIN), CONST1S(-1), 0x1b), INT64_MIN, 0},
    {"minus", BYTES(LIT(3), LIT(5), 0x1c), -2, 0},
    {"mod_is_unsigned", BYTES(CONST1S(-1), LIT(10), 0x1d), 5, 0},
    {"mod_by_zero", BYTES(LIT(7), LIT(0), 0x1d), BAD},
    {"mul", BYTES(CONST1S(-3), LIT(5), 0x1e), -15, 0},
    {"neg", BYTES(LIT(5), 0x1f), -5, 0},
    {"not", BYTES(LIT(5), 0x20), ~5, 0},
    {"or", BYTES(LIT(12), LIT(10), 0x21), 14, 0},
    {"plus", BYTES(LIT(8), 0x22), CFA + 8, 0},
    {"plus_uconst", BYTES(0x23, 0x80, 0x01), CFA + 128, 0},
    {"shl", BYTES(LIT(3), LIT(4), 0x24), 48, 0},
    {"shl_by_the_width", BYTES(LIT(3), 0x08, 64, 0x24), 0, 0},
    {"shr_is_logical", BYTES(CONST1S(-1), 0x08, 60, 0x25), 15, 0},
    {"shr_by_the_width", BYTES(CONST1S(-1), 0x08, 64, 0x25), 0, 0},
    {"shra_keeps_the_sign", BYTES(CONST1S(-16), LIT(2), 0x26), -4, 0},
    {"shra_beyond_the_width", BYTES(CONST1S(-16), 0x08, 200, 0x26), -1, 0},
    {"xor", BYTES(LIT(12), LIT(10), 0x27), 6, 0},

    {"eq", BYTES(LIT(2), LIT(2), 0x29), 1, 0},
    {"ge_is_signed", BYTES(CONST1S(-1), LIT(2), 0x2a), 0, 0},
    {"ge_of_equals", BYTES(LIT(2), LIT(2), 0x2a), 1, 0},
    {"gt_is_signed", BYTES(LIT(2), CONST1S(-1), 0x2b), 1, 0},
    {"gt_of_equals", BYTES(LIT(2), LIT(2), 0x2b), 0, 0},
    {"le_is_signed", BYTES(LIT(2), CONST1S(-1), 0x2c), 0, 0},
    {"le_of_equals", BYTES(LIT(2), LIT(2), 0x2c), 1, 0},
    {"lt_is_signed", BYTES(CONST1S(-1), LIT(2), 0x2d), 1, 0},
    {"lt_of_equals", BYTES(LIT(2), LIT(2), 0x2d), 0, 0},
    {"ne", BYTES(LIT(2), LIT(2), 0x2e), 0, 0},

    {"skip", BYTES(LIT(1), 0x2f, U16(1), LIT(2)), 1, 0},
    {"bra_taken", BYTES(LIT(1), LIT(9), 0x28, U16(1), LIT(2)), 1, 0},
    {"bra_not_taken", BYTES(LIT(1), LIT(0), 0x28, U16(1), LIT(2)), 2, 0},
    {"bra_loops", BYTES(LIT(3), 0x16, 0x23, 2, 0x16, LIT(1), 0x1c, 0x12, 0x28, U16(-10), 0x13),
     CFA + 6, 0},
    {"skip_past_the_end", BYTES(0x2f, U16(1)), BAD},
    {"skip_before_the_start", BYTES(0x2f, U16(-4)), BAD},
    {"an_endless_loop_is_cut_short", BYTES(0x2f, U16(-3)), 0, UNSPOOL_ERROR_LIMIT},
    {"an_endless_stack_is_cut_short", BYTES(0x12, 0x2f, U16(-4)), 0, UNSPOOL_ERROR_LIMIT},

    /* rsp + 8 + ((rip & 15) >= 11) << 3, with rip at 0x1000 + 11. */
    {"the_plt_expression",
     BYTES(0x77, 8, 0x80, 11, LIT(15), 0x1a, LIT(11), 0x2a, LIT(3), 0x24, 0x22), 0x700 + 16, 0},

    {"an_empty_stack_has_no_result", BYTES(0x13), BAD},
    {"too_few_operands_on_the_stack", BYTES(0x22), BAD},
    {"a_missing_operand", BYTES(0x0c, 1, 2), BAD},
    {"call_frame_cfa_is_not_allowed", BYTES(0x9c), BAD},
    {"fbreg_is_not_allowed", BYTES(0x91, 0), BAD},
    {"call2_is_not_allowed", BYTES(0x98, U16(0)), BAD},
};

static const struct expression expressions_of_32_bits[] = {
    {"a_sum_wraps", BYTES(CONST1S(-1), LIT(2), 0x22), 1, 0},
    {"a_negative_number_has_32_bits", BYTES(CONST1S(-1)), 0xffffffff, 0},
    {"bit_31_is_the_sign", BYTES(0x0c, U32(0x80000000), LIT(0), 0x2d), 1, 0},
    {"shr_brings_in_zeros_at_bit_31", BYTES(CONST1S(-1), LIT(28), 0x25), 15, 0},
    {"shra_copies_bit_31", BYTES(0x0c, U32(0x80000000), LIT(28), 0x26), 0xfffffff8, 0},
    {"div_sees_the_sign", BYTES(0x0c, U32(-8), LIT(2), 0x1b), 0xfffffffc, 0},
    {"addr_has_four_bytes", BYTES(0x03, U32(0x1234), 0x96), BIAS + 0x1234, 0},
    {"deref_reads_four_bytes", BYTES(0x77, 0, 0x06), 0x44332281, 0},
};

static int get_register(void *data, uint64_t column, uint64_t *value)
{
    (void)data;
    *value = column * 0x100;
    return column == LOST_REGISTER ? UNSPOOL_ERROR_UNKNOWN_REGISTER : 0;
}

static int load(void *data, uint64_t address, size_t size, uint64_t *value)
{
    (void)data;
    static const uint8_t memory[] = {U64(0x8877665544332281)};
    assert_in_range(size, 1, sizeof memory);
    *value = 0;
    memcpy(value, memory, size);
    return address == MEMORY ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

static void check_expression(const struct expression *expression, uint8_t word_size)
{
    const struct cfi_machine machine = {.get_register = get_register,
                                        .load = load,
                                        .word_size = word_size,
                                        .bias = BIAS,
                                        .address = ADDRESS};
    struct reader in = reader_over(expression->bytes.data, expression->bytes.size, ORDER_LITTLE);
    uint64_t cfa = CFA, result;
    assert_int_equal(cfi_evaluate(&machine, in, &cfa, &result), expression->error);
    if (expression->error == 0) {
        assert_int_equal(result, expression->value);
        assert_true(cfi_expression_is_well_formed(in, word_size));
    }
}

static void check_64_bits(void **state)
{
    check_expression(*state, sizeof(uint64_t));
}

static void check_32_bits(void **state)
{
    check_expression(*state, sizeof(uint32_t));
}

int main(void)
{
    return RUN_TABLE(expressions, check_64_bits) +
               RUN_TABLE(expressions_of_32_bits, check_32_bits) !=
           0;
}
