/* The drop-in's calls that must see their caller's registers. */
#include "assembly.h"

/* In a ucontext_t. The pc is where x0 would be. */
#define X(number) (176 + 8 * (number))
#define F(number) X(32 + (number))

begin_function _Uriscv_getcontext
    sd ra, X(0)(a0)
    .irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
        23, 24, 25, 26, 27, 28, 29, 30, 31
    sd x\number, X(\number)(a0)
    .endr
    .irp number, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27
    fsd f\number, F(\number)(a0)
    .endr
    li a0, 0
    ret
end_function _Uriscv_getcontext

/* A jump leaves no frame of ours to skip. It avoids the PLT, which has no unwind tables. */
    .option pic
begin_function unw_backtrace
    bgez a1, 1f
    li a1, 0
1:  li a2, 0
    li a3, 0
    la t1, unspool_backtrace
    jr t1
end_function unw_backtrace

    .weak backtrace
    .set backtrace, unw_backtrace
