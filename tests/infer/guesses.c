/* A guess at a frame in generated code is proved by its call, its prologue or what it holds. */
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
    STACK_WORDS = 8,
    RDX = 1,
    RBP = 6,
    CALL_DISTANCE = 17,
    RETURN_ADDRESS = CODE + 21,
    STALE_ADDRESS = CODE + 28,
    LOOP = 32,
    JUMPS_TO_LOOP = 36,
    KEEPS_NONE = 48,
    OTHER = 64,
    ENDLESS = 128,
    ENDLESS_LOOP = ENDLESS + 14,
    RETURNS = 256,
    POPPED = 320,
    NEVER_RETURNS = 384,
    FAR = 512,
    FAR_LOOP = FAR + 128
};

/* Generated x86-64 code, in which only two functions have an exit to read. */
/* clang-format off */
static const uint8_t first_code[4096] = {
    [16] = 0xe8, 0, 0, 0, 0, 0xeb, 0xfe,                        /* call; jmp . */
           0xe8, 0, 0, 0, 0, 0xeb, 0xfe,                        /* The same. */
    [LOOP] = 0xeb, 0xfe,
    [JUMPS_TO_LOOP] = 0x55, 0x48, 0x89, 0xe5, 0x53, 0xeb, 0xf5, /* push rbp; mov; push rbx; jmp */
    [KEEPS_NONE] = 0x90, 0xeb, 0xfe,
    [OTHER] = 0xeb, 0xfe,
    [ENDLESS - 1] = 0xc3,
    [ENDLESS] = 0x55, 0x48, 0x89, 0xe5, 0x53,                   /* The same prologue. */
                0x49, 0x8b, 0x47, 0x08, 0xeb, 0x03,             /* mov rax, [r15 + 8]; jmp 1f */
                0x50, 0xeb, 0xfe,                               /* Another entry: push; jmp . */
                0xeb, 0xfe,                                     /* 1: jmp . */
    [RETURNS] = 0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3,             /* add rsp, 16; pop rbp; ret */
    [POPPED] = 0x52, 0xc3,                                      /* push rdx; ret */
    [NEVER_RETURNS - 1] = 0xc3,
    [NEVER_RETURNS] = 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd0,       /* A prologue; call rax */
                      0xeb, 0xfe,                               /* The next function. */
    [FAR - 1] = 0xc3,
    [FAR] = 0x55, 0x48, 0x89, 0xe5, 0x53, 0xeb, 0x79,           /* A prologue; jmp */
    [FAR_LOOP] = 0xeb, 0xfe};
/* clang-format on */

static uint8_t code[sizeof first_code];
static const unspool_mapping mapping = {
    .size = sizeof mapping, .start = CODE, .end = CODE + sizeof code};
static unspool_space *space;

static int read_code(void *data, void *argument, uint64_t address, void *buffer, size_t size)
{
    (void)data, (void)argument;
    if (address - CODE > sizeof code - size)
        return UNSPOOL_ERROR_UNREADABLE;
    memcpy(buffer, code + (address - CODE), size);
    return 0;
}

/* Makes the call before RETURN_ADDRESS go to `target`. */
static void aim_call(unsigned target)
{
    code[CALL_DISTANCE] = (uint8_t)(CODE + target - RETURN_ADDRESS);
}

static int open_space(void **state)
{
    (void)state;
    const unspool_space_callbacks callbacks = {.size = sizeof callbacks, .read = read_code};
    memcpy(code, first_code, sizeof code);
    aim_call(OTHER);
    int error = unspool_space_open_callbacks(UNSPOOL_ARCH_X86_64, &callbacks, NULL, &space);
    return error ? error : unspool_space_add_mapping(space, &mapping);
}

static int close_space(void **state)
{
    (void)state;
    unspool_space_close(space);
    return 0;
}

/* Steps from `pc` to RETURN_ADDRESS, with the frame pointer at word `record` of the stack. */
static bool is_doubtful(unsigned pc, size_t record, const uint32_t words[STACK_WORDS])
{
    uint8_t stack[8 * STACK_WORDS] = {0};
    for (size_t i = 0; i < STACK_WORDS * sizeof *words; i++)
        stack[8 * (i / 4) + i % 4] = (uint8_t)(words[i / 4] >> 8 * (i % 4));
    const unspool_register registers[] = {{UNSPOOL_REGISTER_PC, CODE + pc},
                                          {UNSPOOL_REGISTER_SP, STACK},
                                          {RBP, STACK + 8 * record},
                                          {RDX, RETURN_ADDRESS}};
    unspool_cursor cursor;
    unspool_frame frame;
    assert_int_equal(unspool_cursor_init_registers(&cursor, space, registers, 4, 0), 0);
    unspool_cursor_set_stack(&cursor, STACK, stack, sizeof stack);
    assert_int_equal(unspool_step(&cursor), 1);
    unspool_cursor_frame(&cursor, &frame);
    assert_int_equal(frame.pc, RETURN_ADDRESS);
    return frame.doubtful;
}

/* The record is at word 1. The word below it points to code, so the stack alone proves nothing. */
static const uint32_t stale_frame[STACK_WORDS] = {CODE + OTHER, 0, RETURN_ADDRESS};
static const uint32_t leaf_frame[STACK_WORDS] = {RETURN_ADDRESS};

static void a_frame_that_holds_no_code_address_proves_its_record(void **state)
{
    (void)state;
    assert_false(is_doubtful(LOOP, 1, (const uint32_t[STACK_WORDS]){1, 0, RETURN_ADDRESS}));
    assert_true(is_doubtful(LOOP, 1, stale_frame));
}

static void a_call_of_its_function_proves_a_record(void **state)
{
    (void)state;
    assert_true(is_doubtful(LOOP, 1, stale_frame));
    aim_call(JUMPS_TO_LOOP);
    assert_false(is_doubtful(LOOP, 1, stale_frame));
}

static void or_a_leaf(void **state)
{
    (void)state;
    assert_true(is_doubtful(KEEPS_NONE + 1, 1, leaf_frame));
    aim_call(KEEPS_NONE);
    assert_false(is_doubtful(KEEPS_NONE + 1, 1, leaf_frame));
}

static void a_return_address_in_the_wrong_slot_is_not_proved(void **state)
{
    (void)state;
    aim_call(JUMPS_TO_LOOP);
    assert_true(is_doubtful(LOOP, 1, leaf_frame));
}

static void a_prologue_proves_a_record_until_its_code_is_rewritten(void **state)
{
    (void)state;
    assert_false(is_doubtful(ENDLESS_LOOP, 1, stale_frame));
    assert_false(is_doubtful(ENDLESS_LOOP, 1, stale_frame));
    memset(code + ENDLESS, 0x90, ENDLESS_LOOP - ENDLESS);
    assert_true(is_doubtful(ENDLESS_LOOP, 1, stale_frame));
}

static void a_proof_does_not_outlast_a_flush(void **state)
{
    (void)state;
    assert_false(is_doubtful(FAR_LOOP, 1, stale_frame));
    code[FAR] = 0xc3;
    unspool_cache_flush(space);
    assert_true(is_doubtful(FAR_LOOP, 1, stale_frame));
}

static void nor_a_prologue_that_is_gone(void **state)
{
    (void)state;
    assert_false(is_doubtful(FAR_LOOP, 1, stale_frame));
    code[FAR] = 0xc3;
    assert_true(
        is_doubtful(FAR_LOOP, 1, (const uint32_t[STACK_WORDS]){RETURN_ADDRESS, 0, STALE_ADDRESS}));
}

static void nor_a_new_mapping(void **state)
{
    (void)state;
    assert_false(is_doubtful(FAR_LOOP, 1, stale_frame));
    code[FAR] = 0xc3;
    assert_int_equal(unspool_space_add_mapping(space, &mapping), 0);
    assert_true(is_doubtful(FAR_LOOP, 1, stale_frame));
}

static void a_prologue_proves_nothing_of_the_next_function(void **state)
{
    (void)state;
    assert_true(is_doubtful(NEVER_RETURNS + 6, 1,
                            (const uint32_t[STACK_WORDS]){RETURN_ADDRESS, 0, STALE_ADDRESS}));
}

static void a_return_address_in_a_register_is_not_skipped(void **state)
{
    (void)state;
    assert_false(is_doubtful(POPPED, 1, (const uint32_t[STACK_WORDS]){0, 0, STALE_ADDRESS}));
}

/* The exit's row puts the return address in word 3, but the sp is two words lower than it was. */
static void a_record_above_a_lowered_sp_is_proved(void **state)
{
    (void)state;
    assert_false(is_doubtful(
        RETURNS, 4, (const uint32_t[STACK_WORDS]){0, STALE_ADDRESS, 0, 0, 0, RETURN_ADDRESS}));
}

/* Here the frame pointer is the caller's, and the row is right. */
static void a_row_is_preferred_to_a_record_that_may_skip_a_frame(void **state)
{
    (void)state;
    assert_false(is_doubtful(
        RETURNS, 4, (const uint32_t[STACK_WORDS]){0, 0, 0, RETURN_ADDRESS, 0, STALE_ADDRESS}));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_space, close_space)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_frame_that_holds_no_code_address_proves_its_record),
        TEST(a_call_of_its_function_proves_a_record),
        TEST(or_a_leaf),
        TEST(a_return_address_in_the_wrong_slot_is_not_proved),
        TEST(a_prologue_proves_a_record_until_its_code_is_rewritten),
        TEST(a_proof_does_not_outlast_a_flush),
        TEST(nor_a_prologue_that_is_gone),
        TEST(nor_a_new_mapping),
        TEST(a_prologue_proves_nothing_of_the_next_function),
        TEST(a_return_address_in_a_register_is_not_skipped),
        TEST(a_record_above_a_lowered_sp_is_proved),
        TEST(a_row_is_preferred_to_a_record_that_may_skip_a_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
