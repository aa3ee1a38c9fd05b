/* The calls that must see their caller's registers, and the jump that installs a frame's. */
#include "assembly.h"

/* struct capture, in arch.h, above the register save area. */
#define SAVE_AREA 160
#define WORD(slot) (SAVE_AREA + 8 * (slot))
#define SHADOW_STACK WORD(28)
#define FRAME_SIZE WORD(29)

/* Defines `name`, which calls `target` with the same arguments and a capture in `argument`. That
 * may be r6, which is callee-saved though it carries the fifth argument. */
.macro capturing name, target, argument
begin_function \name
    stmg %r6, %r15, 48(%r15)
    .cfi_offset %r6, 48 - SAVE_AREA
    .cfi_offset %r14, 112 - SAVE_AREA
    .cfi_offset %r15, 120 - SAVE_AREA
    lgr %r1, %r15
    aghi %r15, -FRAME_SIZE
    .cfi_adjust_cfa_offset FRAME_SIZE
    stg %r1, 0(%r15) /* The back chain. */
    stg %r14, WORD(0)(%r15)
    stg %r1, WORD(1)(%r15)
    stg %r11, WORD(2)(%r15)
    stg %r14, WORD(3)(%r15)
    stmg %r6, %r10, WORD(4)(%r15)
    stmg %r12, %r13, WORD(9)(%r15)
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    std %f\number, WORD(\number + 8)(%r15)
    .endr
    xc SHADOW_STACK(8, %r15), SHADOW_STACK(%r15)
    la \argument, WORD(0)(%r15)
    brasl %r14, \target
    lmg %r6, %r15, FRAME_SIZE + 48(%r15)
    .cfi_def_cfa_offset SAVE_AREA
    .cfi_restore %r6
    .cfi_restore %r14
    .cfi_restore %r15
    br %r14
end_function \name
.endm

    .hidden local_start_cursor, local_backtrace, local_seek_context, local_seek_context_from_here
    capturing unspool_cursor_init, local_start_cursor, %r3
    capturing unspool_backtrace, local_backtrace, %r6
    capturing local_seek_context_from_here, local_seek_context, %r3

    .hidden host_resume
begin_function host_resume
    /* The registers are put in order in the save area that our caller lends us, so that a single
     * instruction loads them all. Until then, a signal handler that walks finds that caller. */
    mvc 0(48, %r15), SLOT(32)(%r2)
    mvc 8 * 1(8, %r15), SLOT(0)(%r2)
    mvc 8 * 6(40, %r15), SLOT(4)(%r2)
    mvc 8 * 11(8, %r15), SLOT(2)(%r2)
    mvc 8 * 12(16, %r15), SLOT(9)(%r2)
    mvc 8 * 14(8, %r15), SLOT(3)(%r2)
    mvc 8 * 15(8, %r15), SLOT(1)(%r2)
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    ld %f\number, SLOT(16 + (\number ^ 8))(%r2)
    .endr
    lmg %r0, %r15, 0(%r15)
    .cfi_register %r14, %r1
    br %r1
end_function host_resume
