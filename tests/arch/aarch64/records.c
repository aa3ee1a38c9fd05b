/* A frame record may sit anywhere in its frame (AAPCS64, "The Frame Pointer"), so a step by one
 * gives only a bound on the stack pointer. No later step may take that for the true one. */
#include "support/live.h"

/* Two functions with no tables that call `inspect`, with the record at the top of the frame and at
 * the bottom. The 32 bytes above the second one's record all look like a return address. */
void record_at_top(int signal), record_at_bottom(int signal);
__asm__(".globl record_at_top, record_at_bottom\n"
        "record_at_top: stp x29, x30, [sp, #-16]!\n mov x29, sp\n"
        "bl inspect\n ldp x29, x30, [sp], #16\n ret\n"
        "record_at_bottom: stp x29, x30, [sp, #-48]!\n mov x29, sp\n"
        "stp x30, x30, [sp, #16]\n stp x30, x30, [sp, #32]\n"
        "bl inspect\n ldp x29, x30, [sp], #48\n ret\n");

/* Its CFA is an expression of the stack pointer: DW_OP_breg31 0, DW_OP_plus_uconst 16. */
void computes_its_cfa(void);
__asm__("computes_its_cfa: .cfi_startproc\n str x30, [sp, #-16]!\n"
        ".cfi_escape 0x0f, 4, 0x8f, 0, 0x23, 16\n .cfi_offset x30, -16\n"
        "bl record_at_bottom\n ldr x30, [sp], #16\n ret\n .cfi_endproc\n");

static int wanted_result;

KEEP void inspect(void)
{
    unspool_cursor cursor;
    unspool_frame frame;
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    unspool_cursor_frame(&cursor, &frame);
    CHECK_EQUAL(frame.method, UNSPOOL_METHOD_FRAME_POINTER);
    CHECK_EQUAL(unspool_step(&cursor), wanted_result);
    live_pass();
}

static void walk_in_handler(void (*handler)(int), int result)
{
    wanted_result = result;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    FAIL("no signal");
}

static void a_signal_frame_at_the_bound_is_crossed(void)
{
    walk_in_handler(record_at_top, 1);
}

static void a_signal_frame_beyond_the_bound_is_not_made_up(void)
{
    walk_in_handler(record_at_bottom, UNSPOOL_ERROR_UNKNOWN_REGISTER);
}

static void an_expression_does_not_read_the_bound(void)
{
    wanted_result = UNSPOOL_ERROR_UNKNOWN_REGISTER;
    computes_its_cfa();
    FAIL("no walk");
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_signal_frame_at_the_bound_is_crossed),
        LIVE_CASE(a_signal_frame_beyond_the_bound_is_not_made_up),
        LIVE_CASE(an_expression_does_not_read_the_bound),
    };
    unspool_space_set_fallbacks(unspool_space_local(),
                                UNSPOOL_FALLBACK_ALL & ~UNSPOOL_FALLBACK_INFERENCE);
    return live_main(argc, argv, cases, LENGTH(cases));
}
