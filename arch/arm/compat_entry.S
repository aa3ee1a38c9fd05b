/* The drop-in's calls that must see their caller's registers. */
#include "assembly.h"

    .syntax unified
    .arm

begin_function _Uarm_getcontext
    .fnstart
    stm r0, {r0-r12}
    str sp, [r0, #4 * 13]
    str lr, [r0, #4 * 14]
    str lr, [r0, #4 * 15]
    mov r0, #0
    bx lr
    .fnend
end_function _Uarm_getcontext

/* A jump leaves no frame of ours to skip. It avoids the PLT, which has no unwind tables. */
begin_function unw_backtrace
    .fnstart
    bic r1, r1, r1, asr #31 /* A negative capacity becomes 0. */
    mov r2, #0
    mov r3, #0
    ldr r12, 2f
1:  ldr r12, [pc, r12]
    bx r12
2:  .word unspool_backtrace(GOT_PREL) + (2b - 1b - 8)
    .fnend
end_function unw_backtrace

    .weak backtrace
    .set backtrace, unw_backtrace
