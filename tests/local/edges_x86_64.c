/* Frames at the very edge of what can be read: the start of a mapping, and the end of an epilogue.
 */
#include <string.h>
#include <sys/mman.h>

#include "support/live.h"

enum {
    PAGE = 4096,
    RBP = 6
};

static const uint8_t *copy;

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const uint8_t framed_call[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
enum {
    AFTER_CALL = 6
};

/* It has a frame record and no table, so its caller is found only if that seems to follow a call.
 */
void without_table(void);
extern const char at_return[];
__asm__(".pushsection .text\n"
        "without_table:\n"
        "  push %rbp\n  mov %rsp, %rbp\n  call innermost\n  pop %rbp\n  ret\n"
        "  .cfi_startproc\n"
        "  push %rbp\n  .cfi_def_cfa_offset 16\n  .cfi_offset rbp, -16\n"
        "  pop %rbp\n  .cfi_def_cfa_offset 8\n"
        "at_return:\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".popsection\n");

KEEP void innermost(void)
{
    unspool_cursor cursor;
    unspool_frame frames[3];
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_cursor_backtrace(&cursor, frames, LENGTH(frames), NULL), LENGTH(frames));
    CHECK_EQUAL(frames[1].pc, RETURN_ADDRESS());
    CHECK_EQUAL(frames[2].pc, copy + AFTER_CALL);
    CHECK_EQUAL(frames[2].method, UNSPOOL_METHOD_INFERRED);
    live_pass();
}

static KEEP void a_call_in_the_first_bytes_of_a_mapping(void)
{
    uint8_t *pages = mmap(NULL, (size_t)2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    CHECK_EQUAL(mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
    copy = memcpy(pages + PAGE, framed_call, sizeof framed_call);
    ((void (*)(void (*)(void)))copy)(without_table);
    FAIL("the callback did not run");
}

/* Compilers leave the rule for rbp in place after the pop, and perf copies the stack from the sp.
 */
static KEEP void a_popped_register_needs_no_stack_below_the_sp(void)
{
    enum {
        SP = 0x7000,
        FRAME_POINTER = 0x7100
    };
    const uint64_t stack[] = {RETURN_ADDRESS()};
    const unspool_register registers[] = {{UNSPOOL_REGISTER_PC, (uintptr_t)at_return},
                                          {UNSPOOL_REGISTER_SP, SP},
                                          {RBP, FRAME_POINTER}};
    unspool_cursor cursor;
    uint64_t value = 0;
    CHECK_EQUAL(unspool_cursor_init_registers(&cursor, unspool_space_local(), registers,
                                              LENGTH(registers), 0),
                0);
    unspool_cursor_set_stack(&cursor, SP, stack, sizeof stack);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(unspool_cursor_pc(&cursor), stack[0]);
    CHECK_EQUAL(unspool_cursor_get_register(&cursor, RBP, &value), 0);
    CHECK_EQUAL(value, FRAME_POINTER);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_call_in_the_first_bytes_of_a_mapping),
        LIVE_CASE(a_popped_register_needs_no_stack_below_the_sp),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
