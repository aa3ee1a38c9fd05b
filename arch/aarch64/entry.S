/* The calls that must see their caller's registers, and the jump that installs a frame's. */
#include "assembly.h"

/* struct capture, in arch.h, above a frame record. */
#define WORD(slot) (16 + 8 * (slot))
#define SHADOW_STACK (16 + 224)
#define FRAME_SIZE 256

/* As hints, these assemble for any version of the architecture and do nothing on an older one. */
#define PACIASP hint #25
#define AUTIASP hint #29
#define BTI_C hint #34

/* Defines `name`, which calls `target` with the same arguments and a capture in `argument`. */
.macro capturing name, target, argument
begin_function \name
    BTI_C
    mov x16, x30
    mov x17, sp
#ifdef __ARM_FEATURE_PAC_DEFAULT
    PACIASP
    .cfi_negate_ra_state
#endif
    stp x29, x30, [sp, #-FRAME_SIZE]!
    .cfi_def_cfa_offset FRAME_SIZE
    .cfi_offset x29, -FRAME_SIZE
    .cfi_offset x30, -FRAME_SIZE + 8
    stp x16, x17, [sp, #WORD(0)]
    stp x29, x16, [sp, #WORD(2)]
    mov x29, sp
    stp x19, x20, [sp, #WORD(4)]
    stp x21, x22, [sp, #WORD(6)]
    stp x23, x24, [sp, #WORD(8)]
    stp x25, x26, [sp, #WORD(10)]
    stp x27, x28, [sp, #WORD(12)]
    stp d8, d9, [sp, #WORD(16)]
    stp d10, d11, [sp, #WORD(18)]
    stp d12, d13, [sp, #WORD(20)]
    stp d14, d15, [sp, #WORD(22)]
    str xzr, [sp, #SHADOW_STACK]
    add \argument, sp, #WORD(0)
    bl \target
    ldp x29, x30, [sp], #FRAME_SIZE
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
#ifdef __ARM_FEATURE_PAC_DEFAULT
    AUTIASP
    .cfi_negate_ra_state
#endif
    ret
end_function \name
.endm

    .hidden local_start_cursor, local_backtrace, local_seek_context, local_seek_context_from_here
    capturing unspool_cursor_init, local_start_cursor, x1
    capturing unspool_backtrace, local_backtrace, x4
    capturing local_seek_context_from_here, local_seek_context, x1

    .hidden host_jump
begin_function host_jump
    BTI_C
    mov x16, x0
    /* From here on, a signal handler that walks finds the target as this function's caller. */
    cfi_cfa_in_slots 16
    cfi_in_slot 30, 16, 0
    cfi_in_slot 29, 16, 2
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
    cfi_in_slot \number, 16, (\number - 15)
    ldr x\number, [x16, #SLOT(\number - 15)]
    .cfi_restore x\number
    .endr
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    ldr d\number, [x16, #SLOT(\number + 8)]
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18
    ldr x\number, [x16, #SLOT(\number + 24)]
    .endr
    ldp x29, x30, [x16, #SLOT(2)]
    .cfi_restore x29
    /* Once the stack pointer moves, a signal may overwrite `words`: read the pc first. */
    ldp x17, x16, [x16, #SLOT(0)]
    .cfi_def_cfa x16, 0
    .cfi_register x30, x17
    mov sp, x16
    ret x17 /* Unlike br, this needs no landing pad, and a return address has none. */
end_function host_jump

/* The linker turns branch protection on only if every object has this note. */
#define FEATURE_BTI 1
#ifdef __ARM_FEATURE_PAC_DEFAULT
#define FEATURE_PAC 2
#else
#define FEATURE_PAC 0
#endif
    .section .note.gnu.property, "a"
    .p2align 3
    .word 4, 16, 5 /* The name's size, the contents' size, NT_GNU_PROPERTY_TYPE_0. */
    .asciz "GNU"
    .word 0xc0000000, 4, FEATURE_BTI | FEATURE_PAC, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
