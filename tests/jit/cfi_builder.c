/* The CFI builder, against the rows that each sequence of instructions must give. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

#include "cfi/row.h"
#include "unspool/cfi_builder.h"

enum {
    START = 0x400000,
    END = START + 0x100000,
    RBX = 3,
    RBP = 6,
    X19 = 19,
    D8 = 72
};

static unspool_cfi_builder cfi;
static uint8_t bytes[512];
static const struct arch *target;
static struct cfi_fde fde;

static void begin(unspool_arch arch)
{
    target = arch_for_machine(arch);
    unspool_cfi_builder_init(&cfi, arch, bytes, sizeof bytes);
}

static int finish(void)
{
    return unspool_cfi_builder_finish(&cfi, START, END);
}

static void finish_and_parse(void)
{
    int size = finish();
    assert_true(size > 0);
    struct cfi_section section = {.format.arch = target,
                                  .bytes = region_over(bytes, (size_t)size, ORDER_LITTLE)};
    struct cfi_scan scan = {.section = &section};
    assert_int_equal(cfi_scan_next(&scan, &fde), 1);
    assert_int_equal(scan.next_offset + sizeof(uint32_t), size);
    assert_int_equal(cfi_check_program(&fde), 0);
    assert_int_equal(fde.start, START);
    assert_int_equal(fde.end, END);
}

/* Spells a row as readelf does. */
static void assert_row(uint32_t at, const char *expected)
{
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    char text[200];
    assert_int_equal(cfi_find_row(&fde, START + at, true, &row), 0);
    int length =
        sprintf(text, "%s%+d", target->register_names[row.cfa.column], (int)row.cfa_offset);
    for (unsigned column = 0; column < target->register_names_count; column++) {
        const struct cfi_rule *rule = cfi_row_rule(&row, column);
        const char *name = target->register_names[column];
        if (rule && rule->kind == UNSPOOL_CFI_OFFSET)
            length += sprintf(text + length, " %s=c%+d", name, rule->operand);
        else if (rule)
            length += sprintf(text + length, " %s=u", name);
    }
    assert_string_equal(text, expected);
}

static void a_frame_pointer_holds_the_cfa_until_it_is_popped(void **state)
{
    (void)state;
    begin(UNSPOOL_ARCH_X86_64);
    unspool_cfi_builder_push(&cfi, 1, UNSPOOL_REGISTER_FP);
    unspool_cfi_builder_set_frame(&cfi, 4, RBP, 0);
    unspool_cfi_builder_push(&cfi, 5, RBX);
    unspool_cfi_builder_grow(&cfi, 9, 40);
    unspool_cfi_builder_reset_stack(&cfi, 30, -8);
    unspool_cfi_builder_pop(&cfi, 31, RBX);
    unspool_cfi_builder_pop(&cfi, 32, RBP);
    finish_and_parse();
    assert_row(0, "rsp+8 rip=c-8");
    assert_row(3, "rsp+16 rbp=c-16 rip=c-8");
    assert_row(4, "rbp+16 rbp=c-16 rip=c-8");
    assert_row(30, "rbp+16 rbx=c-24 rbp=c-16 rip=c-8");
    assert_row(31, "rbp+16 rbp=c-16 rip=c-8");
    assert_row(32, "rsp+8 rip=c-8");
}

static void recall_undoes_an_early_epilogue(void **state)
{
    (void)state;
    begin(UNSPOOL_ARCH_I386);
    unspool_cfi_builder_push(&cfi, 1, RBX);
    unspool_cfi_builder_remember(&cfi);
    unspool_cfi_builder_pop(&cfi, 10, RBX);
    unspool_cfi_builder_recall(&cfi, 11);
    unspool_cfi_builder_grow(&cfi, 14, 8);
    finish_and_parse();
    assert_row(10, "esp+4 eip=c-4");
    assert_row(11, "esp+8 ebx=c-8 eip=c-4");
    assert_row(14, "esp+16 ebx=c-8 eip=c-4");
}

static void high_registers_and_slots_above_the_cfa_are_encoded(void **state)
{
    (void)state;
    begin(UNSPOOL_ARCH_AARCH64);
    unspool_cfi_builder_grow(&cfi, 4, 4096);
    unspool_cfi_builder_save(&cfi, 8, UNSPOOL_REGISTER_LINK, 8);
    unspool_cfi_builder_save(&cfi, 8, D8, 4088);
    unspool_cfi_builder_save(&cfi, 12, X19, 4096 + 200);
    unspool_cfi_builder_set_frame(&cfi, 16, UNSPOOL_REGISTER_FP, 4096 + 72);
    unspool_cfi_builder_restore(&cfi, 20, D8);
    finish_and_parse();
    assert_row(0, "sp+0");
    assert_row(12, "sp+4096 x19=c+200 x30=c-4088 v8=c-8");
    assert_row(20, "x29-72 x19=c+200 x30=c-4088");
}

/* AADWARF32, note 4: 80 is the obsolescent number of s16, which is only half of d8. */
static void an_arm_double_is_saved_under_its_own_number(void **state)
{
    (void)state;
    begin(UNSPOOL_ARCH_ARM);
    unspool_cfi_builder_push(&cfi, 4, 264);
    finish_and_parse();
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    assert_int_equal(cfi_find_row(&fde, START + 4, false, &row), 0);
    assert_int_equal(row.count, 1);
    assert_int_equal(rules[0].column, 264);
    assert_int_equal(rules[0].operand, -8);
}

static void every_size_of_advance_lands_on_its_byte(void **state)
{
    static const uint32_t steps[] = {63, 64, 255, 256, 65535, 65536};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        begin(UNSPOOL_ARCH_RISCV64);
        unspool_cfi_builder_outermost(&cfi, steps[i]);
        finish_and_parse();
        assert_row(steps[i] - 1, "sp+0");
        assert_row(steps[i], "sp+0 ra=u");
    }
}

static void the_personality_may_be_given_last(void **state)
{
    (void)state;
    begin(UNSPOOL_ARCH_ARM);
    unspool_cfi_builder_push(&cfi, 4, UNSPOOL_REGISTER_LINK);
    unspool_cfi_builder_set_personality(&cfi, 0x1234, 0x5678);
    finish_and_parse();
    assert_int_equal(fde.cie.personality.value, 0x1234);
    assert_int_equal(fde.lsda.value, 0x5678);
    assert_row(4, "r13+4 r14=c-4");
}

#define ASSERT_REFUSED(events)                                                                     \
    do {                                                                                           \
        begin(UNSPOOL_ARCH_X86_64);                                                                \
        events;                                                                                    \
        assert_int_equal(finish(), UNSPOOL_ERROR_INVALID_ARGUMENT);                                \
    } while (0)

static void events_that_make_no_sense_are_refused(void **state)
{
    (void)state;
    ASSERT_REFUSED((unspool_cfi_builder_grow(&cfi, 2, 8), unspool_cfi_builder_grow(&cfi, 1, 8)));
    ASSERT_REFUSED(
        (unspool_cfi_builder_push(&cfi, 1, RBX), unspool_cfi_builder_push(&cfi, 2, RBX)));
    ASSERT_REFUSED(unspool_cfi_builder_pop(&cfi, 1, RBX));
    ASSERT_REFUSED(unspool_cfi_builder_grow(&cfi, 1, -16));
    ASSERT_REFUSED(unspool_cfi_builder_grow(&cfi, END - START + 1, 8));
    ASSERT_REFUSED(unspool_cfi_builder_push(&cfi, 1, UNSPOOL_REGISTER_LINK));
    ASSERT_REFUSED(unspool_cfi_builder_push(&cfi, 1, UNSPOOL_REGISTER_SP));
    ASSERT_REFUSED(unspool_cfi_builder_push(&cfi, 1, 1000));
    ASSERT_REFUSED(unspool_cfi_builder_reset_stack(&cfi, 1, 0));
    ASSERT_REFUSED(unspool_cfi_builder_recall(&cfi, 1));
    ASSERT_REFUSED(unspool_cfi_builder_set_personality(&cfi, 0, 1));
    ASSERT_REFUSED(finish());

    begin(UNSPOOL_ARCH_I386);
    assert_int_equal(unspool_cfi_builder_finish(&cfi, 1, UINT64_C(1) << 32),
                     UNSPOOL_ERROR_INVALID_ARGUMENT);
    begin((unspool_arch)8);
    unspool_cfi_builder_push(&cfi, 1, RBX);
    assert_int_equal(finish(), UNSPOOL_ERROR_UNSUPPORTED_MACHINE);
    begin(UNSPOOL_ARCH_X86_64);
    for (int i = 0; i <= UNSPOOL_CFI_BUILDER_STATES_MAX; i++)
        unspool_cfi_builder_remember(&cfi);
    assert_int_equal(finish(), UNSPOOL_ERROR_LIMIT);
}

static int build_longest_events(size_t size)
{
    unspool_cfi_builder_init(&cfi, UNSPOOL_ARCH_AARCH64, bytes, size);
    unspool_cfi_builder_set_personality(&cfi, 1, 1);
    unspool_cfi_builder_grow(&cfi, 0x10000, INT32_MAX - 8);
    unspool_cfi_builder_push(&cfi, 0x20000, D8);
    unspool_cfi_builder_set_frame(&cfi, 0x30000, D8, INT32_MIN);
    unspool_cfi_builder_pop(&cfi, 0x40000, D8);
    return finish();
}

static void a_short_buffer_is_reported_and_not_overrun(void **state)
{
    (void)state;
    int needed = build_longest_events(UNSPOOL_CFI_BUILDER_SIZE(4));
    assert_true(needed > 0);
    for (int size = 0; size <= needed; size++) {
        memset(bytes, 0xee, sizeof bytes);
        assert_int_equal(build_longest_events((size_t)size),
                         size < needed ? UNSPOOL_ERROR_TRUNCATED : needed);
        for (size_t i = (size_t)size; i < sizeof bytes; i++)
            assert_int_equal(bytes[i], 0xee);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_pointer_holds_the_cfa_until_it_is_popped),
        cmocka_unit_test(recall_undoes_an_early_epilogue),
        cmocka_unit_test(high_registers_and_slots_above_the_cfa_are_encoded),
        cmocka_unit_test(an_arm_double_is_saved_under_its_own_number),
        cmocka_unit_test(every_size_of_advance_lands_on_its_byte),
        cmocka_unit_test(the_personality_may_be_given_last),
        cmocka_unit_test(events_that_make_no_sense_are_refused),
        cmocka_unit_test(a_short_buffer_is_reported_and_not_overrun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
