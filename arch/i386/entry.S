/* The calls that must see their caller's registers, the jump that installs a frame's, and the
 * system call, which takes more registers than inline assembly can have. */
#include "assembly.h"

#include <cet.h>

/* struct capture, in arch.h, above five arguments. The size keeps the stack aligned. */
#define WORD(slot) (20 + 4 * (slot))
#define SHADOW_STACK (20 + 160)
#define FRAME_SIZE 188

/* Defines `name`, which calls `target` with the same `count` arguments and then a capture. */
.macro capturing name, target, count
begin_function \name
    _CET_ENDBR
    mov (%esp), %eax
    lea 4(%esp), %ecx
    sub $FRAME_SIZE, %esp
    .cfi_adjust_cfa_offset FRAME_SIZE
    mov %eax, WORD(0)(%esp)
    mov %ecx, WORD(1)(%esp)
    mov %ebp, WORD(2)(%esp)
    mov %ebx, WORD(4)(%esp)
    mov %esi, WORD(5)(%esp)
    mov %edi, WORD(6)(%esp)
    xor %eax, %eax
#ifdef __CET__
    rdsspd %eax /* Does nothing without a shadow stack, but is undefined before the i686. */
#endif
    mov %eax, SHADOW_STACK(%esp)
    .irp index, 0, 1, 2, 3
    .if \index < \count
    mov 4 * \index(%ecx), %eax
    mov %eax, 4 * \index(%esp)
    .endif
    .endr
    lea WORD(0)(%esp), %eax
    mov %eax, 4 * \count(%esp)
    call \target
    add $FRAME_SIZE, %esp
    .cfi_adjust_cfa_offset -FRAME_SIZE
    ret
end_function \name
.endm

    .hidden local_start_cursor, local_backtrace, local_seek_context, local_seek_context_from_here
    capturing unspool_cursor_init, local_start_cursor, 1
    capturing unspool_backtrace, local_backtrace, 4
    capturing local_seek_context_from_here, local_seek_context, 1

#define ECX 1 /* Its DWARF number. */

    .hidden host_resume
begin_function host_resume
    _CET_ENDBR
    mov 8(%esp), %edx
    test %edx, %edx
    jz 2f
    /* incssp pops at most 255 entries at a time. */
    rdsspd %eax
    sub %eax, %edx
    shr $2, %edx
1:  mov $255, %eax
    cmp %eax, %edx
    cmovb %edx, %eax
    incsspd %eax
    sub %eax, %edx
    jnz 1b
2:  mov 4(%esp), %ecx
    /* From here on, a signal handler that walks finds the target as this function's caller. */
    cfi_cfa_in_slots ECX
    cfi_in_slot 8, ECX, 0
    cfi_in_slot 5, ECX, 2
    cfi_in_slot 3, ECX, 4
    cfi_in_slot 6, ECX, 5
    cfi_in_slot 7, ECX, 6
    /* Only one register can be spared, so the pc travels where a call would have pushed it. */
    mov SLOT(1)(%ecx), %eax
    mov SLOT(0)(%ecx), %edx
    mov %edx, -4(%eax)
    mov SLOT(2)(%ecx), %ebp
    mov SLOT(4)(%ecx), %ebx
    mov SLOT(5)(%ecx), %esi
    mov SLOT(6)(%ecx), %edi
    mov SLOT(7)(%ecx), %eax
    mov SLOT(9)(%ecx), %edx
    mov SLOT(1)(%ecx), %ecx
    .cfi_def_cfa %ecx, 0
    .cfi_offset %eip, -4
    .cfi_restore %ebp
    .cfi_restore %ebx
    .cfi_restore %esi
    .cfi_restore %edi
    lea -4(%ecx), %esp
    pop %ecx
    .cfi_def_cfa %esp, 0
    .cfi_register %eip, %ecx
    notrack jmp *%ecx /* A return address has no landing pad. */
end_function host_resume

    .hidden host_system_call
begin_function host_system_call
    _CET_ENDBR
    .irp register, %ebp, %edi, %esi, %ebx
    push \register
    .cfi_adjust_cfa_offset 4
    .cfi_rel_offset \register, 0
    .endr
    mov 20(%esp), %eax
    mov 24(%esp), %ebx
    mov 28(%esp), %ecx
    mov 32(%esp), %edx
    mov 36(%esp), %esi
    mov 40(%esp), %edi
    mov 44(%esp), %ebp
    int $0x80
    .irp register, %ebx, %esi, %edi, %ebp
    pop \register
    .cfi_adjust_cfa_offset -4
    .cfi_restore \register
    .endr
    ret
end_function host_system_call
