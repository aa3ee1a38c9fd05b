/* The calls that must see their caller's registers, and the jump that installs a frame's. */
#include "assembly.h"

#include <cet.h>

/* struct capture, in arch.h. The size keeps the stack aligned for the call. */
#define WORD(slot) (8 * (slot))
#define SHADOW_STACK 224
#define CAPTURE_SIZE 232

/* Defines `name`, which calls `target` with the same arguments and a capture in `argument`. */
.macro capturing name, target, argument
begin_function \name
    _CET_ENDBR
    mov (%rsp), %rax
    lea 8(%rsp), %r11
    sub $CAPTURE_SIZE, %rsp
    .cfi_adjust_cfa_offset CAPTURE_SIZE
    mov %rax, WORD(0)(%rsp)
    mov %r11, WORD(1)(%rsp)
    mov %rbp, WORD(2)(%rsp)
    mov %rbx, WORD(4)(%rsp)
    mov %r12, WORD(5)(%rsp)
    mov %r13, WORD(6)(%rsp)
    mov %r14, WORD(7)(%rsp)
    mov %r15, WORD(8)(%rsp)
    xor %eax, %eax
    rdsspq %rax /* Does nothing without a shadow stack. */
    mov %rax, SHADOW_STACK(%rsp)
    mov %rsp, \argument
    call \target
    add $CAPTURE_SIZE, %rsp
    .cfi_adjust_cfa_offset -CAPTURE_SIZE
    ret
end_function \name
.endm

    .hidden local_start_cursor, local_backtrace, local_seek_context, local_seek_context_from_here
    capturing unspool_cursor_init, local_start_cursor, %rsi
    capturing unspool_backtrace, local_backtrace, %r8
    capturing local_seek_context_from_here, local_seek_context, %rsi

#define R11 11 /* Its DWARF number. */

    .hidden host_resume
begin_function host_resume
    _CET_ENDBR
    test %rsi, %rsi
    jz 2f
    /* incssp pops at most 255 entries at a time. */
    rdsspq %rax
    sub %rax, %rsi
    shr $3, %rsi
1:  mov $255, %eax
    cmp %rax, %rsi
    cmovb %rsi, %rax
    incsspq %rax
    sub %rax, %rsi
    jnz 1b
2:  mov %rdi, %r11
    /* From here on, a signal handler that walks finds the target as this function's caller. */
    cfi_cfa_in_slots R11
    cfi_in_slot 16, R11, 0
    cfi_in_slot 6, R11, 2
    cfi_in_slot 3, R11, 4
    .irp number, 12, 13, 14, 15
    cfi_in_slot \number, R11, (\number - 7)
    .endr
    mov SLOT(2)(%r11), %rbp
    mov SLOT(4)(%r11), %rbx
    mov SLOT(5)(%r11), %r12
    mov SLOT(6)(%r11), %r13
    mov SLOT(7)(%r11), %r14
    mov SLOT(8)(%r11), %r15
    mov SLOT(9)(%r11), %rax
    mov SLOT(10)(%r11), %rdx
    mov SLOT(11)(%r11), %rcx
    mov SLOT(12)(%r11), %rsi
    mov SLOT(13)(%r11), %rdi
    mov SLOT(14)(%r11), %r8
    mov SLOT(15)(%r11), %r9
    /* Once the stack pointer moves, a signal may overwrite `words`: read the pc first. */
    mov SLOT(0)(%r11), %r10
    mov SLOT(1)(%r11), %rsp
    .cfi_def_cfa %rsp, 0
    .cfi_register %rip, %r10
    .cfi_restore %rbp
    .cfi_restore %rbx
    .cfi_restore %r12
    .cfi_restore %r13
    .cfi_restore %r14
    .cfi_restore %r15
    notrack jmp *%r10 /* A return address has no landing pad. */
end_function host_resume
