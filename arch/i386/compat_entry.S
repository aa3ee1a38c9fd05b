/* The drop-in's calls that must see their caller's registers. */
#include "assembly.h"

#include <cet.h>

/* In a ucontext_t. */
#define GREG(index) (20 + 4 * (index))
#define ESP GREG(7)
#define EAX GREG(11)
#define EIP GREG(14)
#define CS GREG(15)
#define EFL GREG(16)

begin_function _Ux86_getcontext
    _CET_ENDBR
    mov 4(%esp), %eax
    mov %edi, GREG(4)(%eax)
    mov %esi, GREG(5)(%eax)
    mov %ebp, GREG(6)(%eax)
    mov %ebx, GREG(8)(%eax)
    mov %edx, GREG(9)(%eax)
    mov %ecx, GREG(10)(%eax)
    lea 4(%esp), %ecx
    mov %ecx, ESP(%eax)
    mov (%esp), %ecx
    mov %ecx, EIP(%eax)
    xor %ecx, %ecx
    mov %ecx, EAX(%eax)
    mov %ecx, EFL(%eax)
    mov %ecx, CS(%eax) /* Tells this context from the kernel's. */
    xor %eax, %eax
    ret
end_function _Ux86_getcontext

/* The caller left room for two arguments and not four, so this one needs a frame, and skips it. */
#define FRAME_SIZE 28
begin_function unw_backtrace
    _CET_ENDBR
    sub $FRAME_SIZE, %esp
    .cfi_adjust_cfa_offset FRAME_SIZE
    mov FRAME_SIZE + 4(%esp), %eax
    mov %eax, (%esp)
    mov FRAME_SIZE + 8(%esp), %eax
    cltd
    not %edx
    and %edx, %eax /* A negative capacity becomes 0. */
    mov %eax, 4(%esp)
    movl $1, 8(%esp)
    movl $0, 12(%esp)
    call load_pc
    add $_GLOBAL_OFFSET_TABLE_, %ecx
    call *unspool_backtrace@GOT(%ecx)
    add $FRAME_SIZE, %esp
    .cfi_adjust_cfa_offset -FRAME_SIZE
    ret
end_function unw_backtrace

load_pc:
    .cfi_startproc
    mov (%esp), %ecx
    ret
    .cfi_endproc

    .weak backtrace
    .set backtrace, unw_backtrace
