/* The drop-in's calls that must see their caller's registers. */
#include "assembly.h"

/* In a ucontext_t. */
#define PC 48
#define R(number) (56 + 8 * (number))
#define F(number) (256 + 8 * (number))

begin_function _Us390x_getcontext
    stg %r14, PC(%r2)
    stmg %r0, %r15, R(0)(%r2)
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    std %f\number, F(\number)(%r2)
    .endr
    lghi %r2, 0
    br %r14
end_function _Us390x_getcontext

/* It goes on at the context's pc, and spoils r1. */
begin_function _Us390x_setcontext
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    ld %f\number, F(\number)(%r2)
    .endr
    lg %r0, R(0)(%r2)
    lg %r1, PC(%r2)
    lmg %r2, %r15, R(2)(%r2)
    .cfi_register %r14, %r1
    br %r1
end_function _Us390x_setcontext

/* A jump leaves no frame of ours to skip. It avoids the PLT, which has no unwind tables. */
begin_function unw_backtrace
    ltgfr %r3, %r3
    jhe 1f
    lghi %r3, 0
1:  lghi %r4, 0
    lghi %r5, 0
    larl %r1, unspool_backtrace@GOTENT
    lg %r1, 0(%r1)
    br %r1
end_function unw_backtrace

    .weak backtrace
    .set backtrace, unw_backtrace
