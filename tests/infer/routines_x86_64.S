/* Hand-written routines with no CFI, in the styles of gmp, nettle and ffmpeg. Each may call the
 * function in %rdi. */
    .text

.macro routine name
    .balign 16
    .globl \name
    .type \name, @function
\name:
.endm

/* It uses the frame pointer for arithmetic. */
routine saves_and_loops
    push %rbx
    push %rbp
    push %r12
    mov $3, %ebp
1:  lea (%rbp,%rbp,2), %rbx
    mov %rbx, %r12
    dec %rbp
    jnz 1b
    pop %r12
    pop %rbp
    pop %rbx
    ret

routine keeps_sp_in_a_slot
    push %rbx
    push %rbp
    mov %rsp, %rax
    and $-64, %rsp
    sub $128, %rsp
    mov %rax, 96(%rsp)
    xor %eax, %eax
    xor %ebx, %ebx
    xor %ebp, %ebp
    movdqa %xmm4, 16(%rsp)
    call *%rdi
    mov 96(%rsp), %rsp
    pop %rbp
    pop %rbx
    ret

routine keeps_sp_in_a_register
    push %r14
    push %rbx
    mov %rsp, %r14
    sub $200, %rsp
    and $-32, %rsp
    xor %ebx, %ebx
    call *%rdi
    mov %r14, %rsp
    pop %rbx
    pop %r14
    ret

/* It calls its own subroutine with the stack misaligned. */
routine calls_a_subroutine
    push %rbx
    push %rbp
    xor %ebp, %ebp
    call 1f
    xor %ebx, %ebx
    pop %rbp
    pop %rbx
    ret
1:  push %r12
    xor %r12d, %r12d
    pop %r12
    ret

routine jumps_by_a_table
    push %rbx
    push %rbp
    mov $2, %ebp
    lea 3f(%rip), %rbx
1:  movslq (%rbx,%rbp,4), %rax
    add %rbx, %rax
    jmp *%rax
2:  dec %ebp
    jmp 1b
4:  pop %rbp
    pop %rbx
    ret
    .balign 4
3:  .long 4b - 3b, 2b - 3b, 2b - 3b

routine ends_in_a_tail_call
    push %rbp
    xor %ebp, %ebp
    pop %rbp
    jmp saves_and_loops

/* What follows its call is another function. */
routine never_returns
    push %rbx
    sub $48, %rsp
    call *%rdi
    .globl after_never_returns
after_never_returns:
    xor %eax, %eax
    ret

/* GCC moves what never returns to another section, where each part runs into the next. */
routine calls_from_a_cold_part
    push %rbx
    push %r12
    sub $24, %rsp
    test %rdi, %rdi
    jnz 1f
    add $24, %rsp
    pop %r12
    pop %rbx
    ret
    .pushsection .text.unlikely, "ax"
    .fill 64, 1, 0xcc
    push %rax
    call abort@PLT
1:  call *%rdi
    ud2
    .fill 1024, 1, 0xcc
    .popsection

/* It keeps no frame record, and its return address is lost. */
routine returns_to_rsi
    push %rbx
    mov 8(%rsp), %rax
    mov %rax, true_return(%rip)
    mov %rsi, 8(%rsp)
    call *%rdi
    mov true_return(%rip), %rcx
    mov %rcx, 8(%rsp)
    pop %rbx
    ret

/* Starts the function in %rdi on the stack in %rsi, as Boost.Context does. */
routine starts_a_fiber
    mov %rsi, %rsp
    lea 1f(%rip), %rbp
    push %rbp
    jmp *%rdi
1:  xor %edi, %edi
    call _exit@PLT
    hlt

/* Single-steps the routine in %rdi, which gets %rsi, with known values in what it must keep. */
routine step_through
    .cfi_startproc
    .irp register, rbx, rbp, r12
    push %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endr
    mov %rdi, %rax
    mov %rsi, %rdi
    mov $3, %ebx
    mov $6, %ebp
    mov $12, %r12d
    int3
    call *%rax
    .globl after_routine
after_routine:
    .irp register, r12, rbp, rbx
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    ret
    .cfi_endproc

    .lcomm true_return, 8

    .section .note.GNU-stack, "", @progbits
