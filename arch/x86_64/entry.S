/* The calls that must see their caller's registers, and the jump that installs a frame's. */
#include <cet.h>

/* struct capture, in arch.h. The size keeps the stack aligned for the call. */
#define WORD(slot) (8 * (slot))
#define SHADOW_STACK 224
#define CAPTURE_SIZE 232

/* Defines `name`, which calls `target` with the same arguments and a capture in `argument`. */
.macro capturing name, target, argument
    .section .text.\name, "ax", @progbits
    .p2align 4
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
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
    .cfi_endproc
    .size \name, . - \name
.endm

    .hidden local_start_cursor, local_backtrace
    capturing unspool_cursor_init, local_start_cursor, %rsi
    capturing unspool_backtrace, local_backtrace, %r8

    .section .text.host_resume, "ax", @progbits
    .p2align 4
    .globl host_resume
    .hidden host_resume
    .type host_resume, @function
host_resume:
    .cfi_startproc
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
    /* From here on, a signal handler that walks finds the target as this function's caller. Each
     * line is DW_CFA_expression for a register, at DW_OP_breg11 plus its slot. */
    .cfi_escape 0x0f, 3, 0x7b, WORD(1), 0x06 /* DW_CFA_def_cfa_expression, with DW_OP_deref */
    .cfi_escape 0x10, 16, 2, 0x7b, WORD(0)
    .cfi_escape 0x10, 6, 2, 0x7b, WORD(2)
    .cfi_escape 0x10, 3, 2, 0x7b, WORD(4)
    .cfi_escape 0x10, 12, 2, 0x7b, WORD(5)
    .cfi_escape 0x10, 13, 2, 0x7b, WORD(6)
    .cfi_escape 0x10, 14, 2, 0x7b, WORD(7)
    .cfi_escape 0x10, 15, 3, 0x7b, 0x80 | WORD(8), 0
    mov WORD(2)(%r11), %rbp
    mov WORD(4)(%r11), %rbx
    mov WORD(5)(%r11), %r12
    mov WORD(6)(%r11), %r13
    mov WORD(7)(%r11), %r14
    mov WORD(8)(%r11), %r15
    mov WORD(9)(%r11), %rax
    mov WORD(10)(%r11), %rdx
    mov WORD(11)(%r11), %rcx
    mov WORD(12)(%r11), %rsi
    mov WORD(13)(%r11), %rdi
    mov WORD(14)(%r11), %r8
    mov WORD(15)(%r11), %r9
    /* Once the stack pointer moves, a signal may overwrite `words`: read the pc first. */
    mov WORD(0)(%r11), %r10
    mov WORD(1)(%r11), %rsp
    .cfi_def_cfa %rsp, 0
    .cfi_register %rip, %r10
    .cfi_restore %rbp
    .cfi_restore %rbx
    .cfi_restore %r12
    .cfi_restore %r13
    .cfi_restore %r14
    .cfi_restore %r15
    notrack jmp *%r10 /* A return address has no landing pad. */
    .cfi_endproc
    .size host_resume, . - host_resume

    .section .note.GNU-stack, "", @progbits
