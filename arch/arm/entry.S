/* The calls that must see their caller's registers, the jump that installs a frame's, and the
 * system call, which needs r7 even where that is the frame pointer.
 *
 * Each has DWARF CFI, which is right at every instruction, and an EXIDX entry for other unwinders. */
#include "assembly.h"

    .syntax unified
    .arm

/* ARM's libraries have no other tables, so every static link takes this source of rules. */
    .hidden exidx_source
    .globl exidx_source

/* struct capture, in arch.h, above one stacked argument. The size keeps the stack aligned. */
#define WORD(slot) (8 + 4 * (slot))
#define FLOATS (8 + 64)
#define SHADOW_STACK (8 + 160)
#define FRAME_SIZE 176

/* Defines `name`, which calls `target` with the same `count` arguments and then a capture. */
.macro capturing name, target, count
begin_function \name
    .fnstart
    .save {r4, lr}
    .pad #FRAME_SIZE
    mov r12, sp
    push {r4, lr}
    .cfi_def_cfa_offset 8
    .cfi_offset lr, -4
    sub sp, sp, #FRAME_SIZE
    .cfi_adjust_cfa_offset FRAME_SIZE
    str lr, [sp, #WORD(0)]
    str r12, [sp, #WORD(1)]
    str r11, [sp, #WORD(2)]
    str lr, [sp, #WORD(3)]
    add r12, sp, #WORD(4)
    stm r12, {r4-r10}
#ifdef __ARM_FP
    add r12, sp, #FLOATS
    vstm r12, {d8-d15}
#endif
    mov r12, #0
    str r12, [sp, #SHADOW_STACK]
    .if \count < 4
    add r\count, sp, #WORD(0)
    .else
    add r12, sp, #WORD(0)
    str r12, [sp]
    .endif
    bl \target
    add sp, sp, #FRAME_SIZE
    .cfi_adjust_cfa_offset -FRAME_SIZE
    pop {r4, pc}
    .fnend
end_function \name
.endm

    .hidden local_start_cursor, local_backtrace, local_seek_context, local_seek_context_from_here
    capturing unspool_cursor_init, local_start_cursor, 1
    capturing unspool_backtrace, local_backtrace, 4
    capturing local_seek_context_from_here, local_seek_context, 1

    .hidden host_resume
begin_function host_resume
    .fnstart
    .cantunwind
    mov r12, r0
    /* From here on, a signal handler that walks finds the target as this function's caller. */
    cfi_cfa_in_slots 12
    cfi_in_slot 14, 12, 0
    cfi_in_slot 11, 12, 2
    .irp number, 4, 5, 6, 7, 8, 9, 10
    cfi_in_slot \number, 12, \number
    .endr
    .irp number, 4, 5, 6, 7, 8, 9, 10
    ldr r\number, [r12, #SLOT(\number)]
    .cfi_restore r\number
    .endr
#ifdef __ARM_FP
    add r0, r12, #SLOT(16)
    vldm r0, {d8-d15}
#endif
    .irp number, 0, 1, 2, 3
    ldr r\number, [r12, #SLOT(\number + 11)]
    .endr
    ldr r11, [r12, #SLOT(2)]
    .cfi_restore r11
    /* Once the stack pointer moves, a signal may overwrite `words`: read the pc first. */
    ldr lr, [r12, #SLOT(0)]
    .cfi_restore lr
    ldr sp, [r12, #SLOT(1)]
    .cfi_def_cfa sp, 0
    bx lr
    .fnend
end_function host_resume

    .hidden host_system_call
begin_function host_system_call
    .fnstart
    .save {r4, r5, r7, lr}
    mov r12, sp
    push {r4, r5, r7, lr}
    .cfi_def_cfa_offset 16
    .cfi_offset r4, -16
    .cfi_offset r5, -12
    .cfi_offset r7, -8
    .cfi_offset lr, -4
    mov r7, r0
    mov r0, r1
    mov r1, r2
    mov r2, r3
    ldm r12, {r3, r4, r5}
    svc #0
    pop {r4, r5, r7, pc}
    .fnend
end_function host_system_call
