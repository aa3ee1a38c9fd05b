/* The drop-in's calls that must see their caller's registers. */
#include "assembly.h"

#define BTI_C hint #34

/* In a unw_context_t. The stack pointer and the pc follow x30. */
#define X(number) (184 + 8 * (number))
#define FPSIMD 464
#define V(number) (FPSIMD + 16 + 16 * (number))

begin_function _Uaarch64_getcontext
    BTI_C
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
        23, 24, 25, 26, 27, 28, 29, 30
    str x\number, [x0, #X(\number)]
    .endr
    mov x1, sp
    stp x1, x30, [x0, #X(31)]
    str xzr, [x0, #X(33)]
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    str q\number, [x0, #V(\number)]
    .endr
    mov x1, #0x8001 /* The record's magic number and size. */
    movk x1, #0x4650, lsl #16
    movk x1, #528, lsl #32
    str x1, [x0, #FPSIMD]
    mov w0, #0
    ret
end_function _Uaarch64_getcontext

/* A jump leaves no frame of ours to skip. */
begin_function unw_backtrace
    BTI_C
    bic w1, w1, w1, asr #31 /* A negative capacity becomes 0. */
    mov x2, #0
    mov x3, #0
    adrp x16, :got:unspool_backtrace
    ldr x16, [x16, :got_lo12:unspool_backtrace]
    br x16
end_function unw_backtrace

    .weak backtrace
    .set backtrace, unw_backtrace

/* The linker turns branch protection on only if every object has this note. No return address is
 * stored here, so none needs signing. */
    .section .note.gnu.property, "a"
    .p2align 3
    .word 4, 16, 5 /* The name's size, the contents' size, NT_GNU_PROPERTY_TYPE_0. */
    .asciz "GNU"
    .word 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */
