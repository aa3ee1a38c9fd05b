/* The drop-in's calls that must see their caller's registers. */
#include "assembly.h"
#include "global_entry.h"

/* In a ucontext_t, by position in the kernel's pt_regs. */
#define R(position) (232 + 8 * (position))
#define F(number) R(48 + (number))

/* libunwind's header calls the C library's getcontext, which also makes a system call. */
begin_function _Uppc64_getcontext
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, \
        22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    std \number, R(\number)(3)
    .endr
    .irp number, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    stfd \number, F(\number)(3)
    .endr
    mflr 0
    std 0, R(32)(3)
    std 0, R(36)(3)
    mfctr 0
    std 0, R(35)(3)
    mfxer 0
    std 0, R(37)(3)
    mfcr 0
    std 0, R(38)(3)
    li 3, 0
    blr
end_function _Uppc64_getcontext

/* A jump to another module would hand its TOC pointer back to a caller that expects ours. So this
 * makes a call, and skips its own frame. */
begin_function unw_backtrace
    global_entry unw_backtrace
    mflr 0
    std 0, 16(1)
    stdu 1, -32(1)
    .cfi_def_cfa_offset 32
    .cfi_offset 65, 16
    cmpwi 4, 0
    bge 1f
    li 4, 0
1:  li 5, 1
    li 6, 0
    bl unspool_backtrace
    nop
    addi 1, 1, 32
    .cfi_def_cfa_offset 0
    ld 0, 16(1)
    mtlr 0
    .cfi_restore 65
    blr
end_function unw_backtrace

    .weak backtrace
    .set backtrace, unw_backtrace
