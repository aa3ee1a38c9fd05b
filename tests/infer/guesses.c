/* A guess at a frame is proved by the direct call before its return address. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "unspool.h"

enum {
    CODE = 0x10000,
    STACK = 0x20000,
    RBP = 6,
    CALL_DISTANCE = 17,
    RETURN_ADDRESS = CODE + 21,
    KEEPS_RECORD = 32,
    KEEPS_NONE = 48,
    OTHER = 64
};

/* Generated x86-64 code, in which no function has an exit to read. */
/* clang-format off */
static uint8_t code[4096] = {
    [16] = 0xe8, 0, 0, 0, 0, 0xeb, 0xfe,                 /* call; jmp . */
    [KEEPS_RECORD] = 0x55, 0x48, 0x89, 0xe5, 0x53, 0xeb, 0xfe, /* push rbp; mov; push rbx; jmp . */
    [KEEPS_NONE] = 0x90, 0xeb, 0xfe,
    [OTHER] = 0xeb, 0xfe};
/* clang-format on */

static int read_code(void *data, void *argument, uint64_t address, void *buffer, size_t size)
{
    (void)data, (void)argument;
    if (address - CODE > sizeof code - size)
        return UNSPOOL_ERROR_UNREADABLE;
    memcpy(buffer, code + (address - CODE), size);
    return 0;
}

/* Steps from `pc`, with the return address in word `slot` of the stack and a call to `target`. */
static bool is_doubtful(unsigned pc, size_t slot, unsigned target)
{
    uint8_t stack[64] = {0};
    for (size_t i = 0; i < sizeof(uint32_t); i++)
        stack[8 * slot + i] = (uint8_t)(RETURN_ADDRESS >> 8 * i);
    code[CALL_DISTANCE] = (uint8_t)(CODE + target - RETURN_ADDRESS);
    const unspool_space_callbacks callbacks = {.size = sizeof callbacks, .read = read_code};
    const unspool_register registers[] = {
        {UNSPOOL_REGISTER_PC, CODE + pc}, {UNSPOOL_REGISTER_SP, STACK}, {RBP, STACK + 8}};
    unspool_space *space;
    unspool_cursor cursor;
    unspool_frame frame;
    assert_int_equal(unspool_space_open_callbacks(UNSPOOL_ARCH_X86_64, &callbacks, NULL, &space),
                     0);
    assert_int_equal(unspool_cursor_init_registers(&cursor, space, registers, 3, 0), 0);
    unspool_cursor_set_stack(&cursor, STACK, stack, sizeof stack);
    assert_int_equal(unspool_step(&cursor), 1);
    unspool_cursor_frame(&cursor, &frame);
    assert_int_equal(frame.pc, RETURN_ADDRESS);
    unspool_space_close(space);
    return frame.doubtful;
}

static void a_frame_record_is_proved_only_by_a_call_of_its_function(void **state)
{
    (void)state;
    assert_false(is_doubtful(KEEPS_RECORD + 5, 2, KEEPS_RECORD));
    assert_true(is_doubtful(KEEPS_RECORD + 5, 2, OTHER));
}

static void so_is_a_leaf(void **state)
{
    (void)state;
    assert_false(is_doubtful(KEEPS_NONE + 1, 0, KEEPS_NONE));
    assert_true(is_doubtful(KEEPS_NONE + 1, 0, OTHER));
}

static void a_return_address_in_the_wrong_slot_is_not_proved(void **state)
{
    (void)state;
    assert_true(is_doubtful(KEEPS_RECORD + 5, 0, KEEPS_RECORD));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_record_is_proved_only_by_a_call_of_its_function),
        cmocka_unit_test(so_is_a_leaf),
        cmocka_unit_test(a_return_address_in_the_wrong_slot_is_not_proved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
