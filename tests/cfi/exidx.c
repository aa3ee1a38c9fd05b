/* Each EXIDX instruction and each kind of entry, against ARM's "Exception Handling ABI". */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "cfi/exidx.h"

/* The image: the index at 0, .ARM.extab at TABLE, and code from CODE to CODE_END. */
enum {
    TABLE = 0x40,
    CODE = 0x1000,
    CODE_END = 0x2000,
    CANNOT_UNWIND = 1
};

static uint32_t image[64];
static struct exidx_procedure procedure;

static uint32_t prel31(size_t word_index, uint32_t target)
{
    return (target - (uint32_t)(4 * word_index)) & 0x7fffffff;
}

static void set_entry(size_t index, uint32_t start, uint32_t word)
{
    image[2 * index] = prel31(2 * index, start);
    image[2 * index + 1] = word;
}

/* Spells a row as "cfa=r13+8 r4=c-8 r14=c-4", or gives the error's text. */
static const char *row_at(size_t entries, uint64_t address)
{
    static char text[512];
    struct source memory = source_over(image, sizeof image);
    struct exidx_table table = {region_over(image, 8 * entries, ORDER_LITTLE), 0, CODE_END,
                                &memory};
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    int error = exidx_find_row(&table, address, &procedure, &row);
    if (error)
        return error == UNSPOOL_ERROR_BAD_CFI ? "bad" : "none";

    FILE *out = fmemopen(text, sizeof text, "w");
    fprintf(out, "cfa=r%u%+d", row.cfa.column, (int)row.cfa_offset);
    for (unsigned column = 0; column < 288; column++) {
        const struct cfi_rule *rule = cfi_row_rule(&row, column);
        if (rule)
            fprintf(out, rule->kind == UNSPOOL_CFI_OFFSET ? " r%u=c%+d" : " r%u=r%d", column,
                    rule->operand);
    }
    fprintf(out, "%s%s", row.return_column == 15 ? " by pc" : "",
            row.is_signal_frame ? " signal" : "");
    fclose(out);
    return text;
}

/* Puts the instructions in a long compact entry, padded with "finish". */
static const char *row_of(const uint8_t *code, size_t size)
{
    uint8_t bytes[16] = {0x81, (uint8_t)((size + 1) / 4)};
    memset(bytes + 2, 0xb0, sizeof bytes - 2);
    memcpy(bytes + 2, code, size);
    for (size_t i = 0; i < sizeof bytes; i++)
        ((uint8_t *)image)[TABLE + (i ^ 3)] = bytes[i];
    set_entry(0, CODE, prel31(1, TABLE));
    return row_at(1, CODE);
}

#define EXPECT_ROW(text, ...)                                                                      \
    assert_string_equal(row_of((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})), text)

static void the_stack_pointer_moves(void **state)
{
    (void)state;
    EXPECT_ROW("cfa=r13+0", 0xb0);
    EXPECT_ROW("cfa=r13+260", 0x00, 0x3f);
    EXPECT_ROW("cfa=r13+248", 0x3f, 0x41);
    EXPECT_ROW("cfa=r13+1032", 0xb2, 0x81, 0x01);
    EXPECT_ROW("cfa=r7+8", 0x05, 0x97, 0x01);
    EXPECT_ROW("cfa=r13+4", 0x00, 0xb0, 0x3f);
}

static void integers_are_popped_lowest_first(void **state)
{
    (void)state;
    EXPECT_ROW("cfa=r13+12 r4=c-12 r11=c-8 r14=c-4", 0x84, 0x81);
    EXPECT_ROW("cfa=r13+12 r4=c-12 r5=c-8 r6=c-4", 0xa2);
    EXPECT_ROW("cfa=r13+16 r4=c-8 r14=c-4", 0x01, 0xa8);
    EXPECT_ROW("cfa=r13+12 r14=c-12", 0x84, 0x00, 0xb1, 0x09);
    EXPECT_ROW("cfa=r11+4 r11=c-8 r14=c-4", 0x9b, 0x40, 0x84, 0x80);
    EXPECT_ROW("cfa=r13+4 r15=c-4 by pc", 0x88, 0x00);
}

static void only_callee_saved_doubles_get_rules(void **state)
{
    (void)state;
    EXPECT_ROW("cfa=r13+16 r264=c-16 r265=c-8", 0xd1);
    EXPECT_ROW("cfa=r13+20 r264=c-20 r265=c-12", 0xb9);
    EXPECT_ROW("cfa=r13+16 r264=c-8", 0xc9, 0x71);
    EXPECT_ROW("cfa=r13+12 r271=c-12", 0xb3, 0xf0);
    EXPECT_ROW("cfa=r13+24", 0xc8, 0x82);
}

static void other_coprocessors_only_take_room(void **state)
{
    (void)state;
    EXPECT_ROW("cfa=r13+24", 0xc2);
    EXPECT_ROW("cfa=r13+16", 0xc6, 0x31);
    EXPECT_ROW("cfa=r13+8", 0xc7, 0x05);
    EXPECT_ROW("cfa=r13+4", 0xb4, 0xb5);
}

static void a_loaded_stack_pointer_gets_a_rule(void **state)
{
    (void)state;
    EXPECT_ROW("cfa=r11+4 r11=c-16 r12=c-12 r13=c-12 r14=c-8", 0x9b, 0x42, 0x85, 0x80, 0x00, 0x9c);
    EXPECT_ROW("cfa=r13+4 r13=r5 r14=c-4", 0x84, 0x00, 0x95);
    EXPECT_ROW("none", 0x82, 0x00, 0x00);
}

static void a_restorer_is_a_signal_frame(void **state)
{
    (void)state;
    EXPECT_ROW("cfa=r13+44 r0=c-12 r13=c-8 r15=c-4 by pc signal", 0x07, 0xb1, 0x01, 0x8a, 0x00);
}

static void spare_and_cut_instructions_are_refused(void **state)
{
    (void)state;
    EXPECT_ROW("none", 0x80, 0x00);
    EXPECT_ROW("bad", 0x9d);
    EXPECT_ROW("bad", 0x9f);
    EXPECT_ROW("bad", 0xb1, 0x00);
    EXPECT_ROW("bad", 0xb1, 0x10);
    EXPECT_ROW("bad", 0xb6);
    EXPECT_ROW("bad", 0xca);
    EXPECT_ROW("bad", 0xd8);
    EXPECT_ROW("bad", 0xc8, 0xf1);
    EXPECT_ROW("bad", 0xb3, 0xf1);
    EXPECT_ROW("bad", 0xc6, 0xf1);
    EXPECT_ROW("bad", 0x00, 0x84);
    EXPECT_ROW("bad", 0xb2, 0xff, 0xff, 0xff, 0xff, 0x0f);
    EXPECT_ROW("bad", 0xb2, 0x80, 0x80, 0x80, 0x80, 0x80, 0x00);
}

static void an_entry_lasts_until_the_next(void **state)
{
    (void)state;
    set_entry(0, CODE + 1, 0x8000b0b0);
    set_entry(1, CODE + 0x10, CANNOT_UNWIND);
    set_entry(2, CODE + 0x20, 0x8001b0b0);
    assert_string_equal(row_at(3, CODE - 1), "none");
    assert_string_equal(row_at(3, CODE), "cfa=r13+4");
    assert_string_equal(row_at(3, CODE + 0xf), "cfa=r13+4");
    assert_int_equal(procedure.start, CODE);
    assert_int_equal(procedure.end, CODE + 0x10);
    assert_string_equal(row_at(3, CODE + 0x10), "none");
    assert_string_equal(row_at(3, CODE_END - 1), "cfa=r13+8");
    assert_string_equal(row_at(3, CODE_END), "none");
    assert_string_equal(row_at(0, CODE), "none");
}

static void a_personality_routine_comes_with_its_data(void **state)
{
    (void)state;
    set_entry(0, CODE, prel31(1, TABLE));
    image[TABLE / 4] = prel31(TABLE / 4, 0xfffff001);
    image[TABLE / 4 + 1] = 0x01000000;
    image[TABLE / 4 + 2] = 0x00a8b0b0;
    assert_string_equal(row_at(1, CODE), "cfa=r13+24 r4=c-8 r14=c-4");
    assert_int_equal(procedure.personality, 0xfffff001);
    assert_int_equal(procedure.lsda, TABLE + 12);
}

static void damaged_entries_are_refused(void **state)
{
    (void)state;
    set_entry(0, CODE, prel31(1, sizeof image));
    assert_string_equal(row_at(1, CODE), "bad");
    set_entry(0, CODE, 0x8300b0b0);
    assert_string_equal(row_at(1, CODE), "bad");
    set_entry(0, CODE, 0x8101b0b0);
    assert_string_equal(row_at(1, CODE), "bad");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stack_pointer_moves),
        cmocka_unit_test(integers_are_popped_lowest_first),
        cmocka_unit_test(only_callee_saved_doubles_get_rules),
        cmocka_unit_test(other_coprocessors_only_take_room),
        cmocka_unit_test(a_loaded_stack_pointer_gets_a_rule),
        cmocka_unit_test(a_restorer_is_a_signal_frame),
        cmocka_unit_test(spare_and_cut_instructions_are_refused),
        cmocka_unit_test(an_entry_lasts_until_the_next),
        cmocka_unit_test(a_personality_routine_comes_with_its_data),
        cmocka_unit_test(damaged_entries_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
