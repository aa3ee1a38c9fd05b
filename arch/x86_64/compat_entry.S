/* The drop-in's calls that must see their caller's registers. */
#include "assembly.h"

#include <cet.h>

/* In a ucontext_t. */
#define GREG(index) (40 + 8 * (index))
#define RDI GREG(8)
#define RAX GREG(13)
#define RCX GREG(14)
#define RSP GREG(15)
#define RIP GREG(16)
#define CSGSFS GREG(18)

/* Applies `move` to each register that needs no special care. */
.macro each_register move
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    \move %r\number, GREG(\number-8)
    .endr
    \move %rsi, GREG(9)
    \move %rbp, GREG(10)
    \move %rbx, GREG(11)
    \move %rdx, GREG(12)
    \move %rax, RAX
    \move %rcx, RCX
.endm

.macro save register, offset:vararg
    mov \register, \offset(%rdi)
.endm

.macro load register, offset:vararg
    mov \offset(%rdi), \register
.endm

begin_function _Ux86_64_getcontext
    _CET_ENDBR
    each_register save
    mov %rdi, RDI(%rdi)
    lea 8(%rsp), %rax
    mov %rax, RSP(%rdi)
    mov (%rsp), %rax
    mov %rax, RIP(%rdi)
    xor %eax, %eax
    mov %rax, CSGSFS(%rdi) /* Tells this context from the kernel's. */
    ret
end_function _Ux86_64_getcontext

/* No header declares it, but libunwind exports it. It spoils r10 and r11, which libunwind's
 * getcontext does not save. */
begin_function _Ux86_64_setcontext
    _CET_ENDBR
    .cfi_undefined %rip /* The caller's frame is being abandoned. */
    each_register load
    /* Once the stack pointer moves, a signal may overwrite the context: read all of it first. */
    mov RIP(%rdi), %r10
    mov RSP(%rdi), %r11
    mov RDI(%rdi), %rdi
    mov %r11, %rsp
    notrack jmp *%r10
end_function _Ux86_64_setcontext

/* A jump leaves no frame of ours to skip. */
begin_function unw_backtrace
    _CET_ENDBR
    xor %edx, %edx
    xor %ecx, %ecx
    test %esi, %esi
    cmovs %edx, %esi /* This also clears the upper half. */
    jmp *unspool_backtrace@GOTPCREL(%rip)
end_function unw_backtrace

    .weak backtrace
    .set backtrace, unw_backtrace
