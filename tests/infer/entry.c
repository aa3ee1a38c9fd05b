/* The code at the entry of a module or of a function, from Thumb instructions that the tests hold.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "infer/infer.h"

enum {
    ENTRY = 0x1000,
    ROOM = 64
};

#define CALL 0xff, 0xf7, 0x00, 0xfe /* bl, to well before the entry */
#define POP_R3_PC 0x08, 0xbd

struct finding {
    int return_rule; /* Its kind. */
    int64_t frame_size;
};

/* Infers at the return address that is `offset` bytes into the code. */
static struct finding infer_at(const uint8_t code[ROOM], uint64_t offset, uint64_t module_entry)
{
    const struct source memory = {.size = ENTRY + ROOM, .address = (uintptr_t)code - ENTRY};
    const struct infer_request request = {.arch = &arch_arm,
                                          .memory = &memory,
                                          .code_start = ENTRY,
                                          .code_end = ENTRY + ROOM,
                                          .pc = ENTRY + offset,
                                          .knows_mode = true,
                                          .mode = 1,
                                          .module_entry = module_entry,
                                          .is_return = true};
    struct cfi_rule rules[INFERRED_RULES_LIMIT];
    struct cfi_row row = {.rules = rules, .capacity = INFERRED_RULES_LIMIT};
    assert_int_equal(infer_row(&request, &row), INFERRED_LIKELY);
    const struct cfi_rule *rule = cfi_row_rule(&row, row.return_column);
    assert_non_null(rule);
    return (struct finding){rule->kind, row.cfa_offset};
}

static void a_program_ends_there_though_its_literals_read_as_a_return(void **state)
{
    (void)state;
    static const uint8_t code[ROOM] = {0x4f, 0xf0,     0x00, 0x0e, /* mov.w lr, #0 */
                                       CALL, POP_R3_PC};
    assert_int_equal(infer_at(code, 8, ENTRY | 1).return_rule, UNSPOOL_CFI_UNDEFINED);
}

static void a_library_whose_entry_is_just_a_function_does_not(void **state)
{
    (void)state;
    static const uint8_t code[ROOM] = {0x08, 0xb5, /* push {r3, lr} */
                                       CALL, POP_R3_PC};
    assert_int_equal(infer_at(code, 6, ENTRY | 1).return_rule, UNSPOOL_CFI_OFFSET);
}

static void a_literal_that_reads_as_a_push_is_no_part_of_the_next_frame(void **state)
{
    (void)state;
    static const uint8_t code[ROOM] = {0xe8, 0xb4, 0x01, 0x00, /* .word 0x1b4e8 */
                                       0x7b, 0x44,             /* add r3, pc */
                                       0x80, 0xb5,             /* push {r7, lr} */
                                       CALL, 0xfc, 0xe7};      /* b, to the call */
    assert_int_equal(infer_at(code, 12, 0).frame_size, 8);
}

static void arguments_that_are_pushed_first_are(void **state)
{
    (void)state;
    static const uint8_t code[ROOM] = {0x0c, 0xb4,             /* push {r2, r3} */
                                       0x7b, 0x44, 0x7a, 0x44, /* add r3, pc; add r2, pc */
                                       0x80, 0xb5,             /* push {r7, lr} */
                                       CALL, 0xfc, 0xe7};      /* b, to the call */
    assert_int_equal(infer_at(code, 12, 0).frame_size, 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_ends_there_though_its_literals_read_as_a_return),
        cmocka_unit_test(a_library_whose_entry_is_just_a_function_does_not),
        cmocka_unit_test(a_literal_that_reads_as_a_push_is_no_part_of_the_next_frame),
        cmocka_unit_test(arguments_that_are_pushed_first_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
