/* Frames that no C compiler builds on demand, for assembly_x86_64.c. A subject that calls
 * `subject_callback` passes its own return address. One that traps does it with ud2. */

.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

.macro end name
    .size \name, . - \name
.endm

/* Notes what the caller must see again: its rbx and r12. */
.macro note_registers
    mov %rbx, on_entry(%rip)
    mov %r12, on_entry+8(%rip)
.endm

    .text

/* It gives its return address as a distance from the CFI itself. GNU ld does not mend that when it
 * drops a duplicate CIE and so moves the FDE, so this comes first and has a CIE like no other. */
function returns_to_a_label
    .cfi_startproc simple
    .cfi_def_cfa rsp, 8
    .cfi_val_encoded_addr rip, 0x1b, after_label
    push $0
    .cfi_def_cfa_offset 16
    call subject_callback
    pop %rax
    ret
    .cfi_endproc
end returns_to_a_label

function calls_before_a_label
    .cfi_startproc
    mov (%rsp), %rdi
    push $0
    .cfi_def_cfa_offset 16
    call returns_to_a_label
function after_label
    pop %rax
    ret
    .cfi_endproc
end calls_before_a_label

/* A page to itself, so that a test can make it execute-only. */
    .balign 4096
function frame_pointer_without_cfi
    push %rbp
    mov %rsp, %rbp
    sub $48, %rsp
    mov 8(%rbp), %rdi
    call subject_callback
    leave
    ret
end frame_pointer_without_cfi
    .balign 4096

function leaf_without_cfi
    nop
    ud2
    ret
end leaf_without_cfi

function with_pushed_arguments
    .cfi_startproc
    mov (%rsp), %rdi
    sub $24, %rsp
    .cfi_escape 0x2e, 16 /* DW_CFA_GNU_args_size */
    .cfi_def_cfa_offset 32
    call subject_callback
    add $24, %rsp
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
end with_pushed_arguments

/* The return address of this call is the first byte of the next function. */
function ends_in_call
    .cfi_startproc
    mov (%rsp), %rdi
    sub $24, %rsp
    .cfi_def_cfa_offset 32
    call subject_callback
    .cfi_endproc
end ends_in_call

function traps_at_first_byte
    .cfi_startproc
    ud2
    ret
    .cfi_endproc
end traps_at_first_byte

/* The CFA is loaded from memory, and every rule must see rbp as it was before the step. */
function realigned
    .cfi_startproc
    note_registers
    mov (%rsp), %rdi
    lea 8(%rsp), %r10
    .cfi_def_cfa r10, 0
    and $-64, %rsp
    push $0
    push %rbp
    mov %rsp, %rbp
    .cfi_escape 0x10, 6, 2, 0x76, 0 /* rbp is at rbp+0 */
    push %r10
    .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06 /* The CFA is *(rbp-8) */
    push %r12
    .cfi_escape 0x10, 12, 2, 0x76, 0x70 /* r12 is at rbp-16 */
    push %rbx
    .cfi_escape 0x10, 3, 2, 0x76, 0x68 /* rbx is at rbp-24 */
    push $0
    not %rbx
    not %r12
    call subject_callback
    not %rbx
    not %r12
    mov -8(%rbp), %r10
    mov (%rbp), %rbp
    lea -8(%r10), %rsp
    ret
    .cfi_endproc
end realigned

function with_nested_states
    .cfi_startproc
    mov (%rsp), %rdi
    sub $24, %rsp
    .cfi_def_cfa_offset 32
    jmp 1f
    .cfi_remember_state
    push %rbp /* Never run, up to the label. */
    .cfi_def_cfa_offset 40
    .cfi_offset rbp, -40
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    .cfi_remember_state
    pop %rbp
    .cfi_def_cfa rsp, 8
    .cfi_restore rbp
    ret
    .cfi_restore_state
    ud2
    .cfi_restore_state
1:  call subject_callback
    add $24, %rsp
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
end with_nested_states

/* The CFA lies on the new stack, and a rule of its own gives the caller's rsp. */
function switches_stacks
    .cfi_startproc
    mov (%rsp), %rdi
    lea 8(%rsp), %rax
    lea side_stack_top(%rip), %rsp
    push %rax
    push %rdi
    .cfi_def_cfa rsp, 16
    .cfi_offset rsp, -8
    .cfi_offset rip, -16
    call subject_callback
    pop %rdi
    pop %rsp
    jmp *%rdi
    .cfi_endproc
end switches_stacks

/* The CFA is in rbx, which a backtrace therefore has to carry through the frames inside. */
function based_on_rbx
    .cfi_startproc
    mov (%rsp), %rdi
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register rbx
    and $-64, %rsp
    sub $192, %rsp
    call subject_callback
    mov %rbx, %rsp
    pop %rbx
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
end based_on_rbx

/* Its callee saves neither register: r12 equals the CFA less 32, and rbx is held in r13. */
function with_computed_registers
    .cfi_startproc
    push %r12
    .cfi_def_cfa_offset 16
    .cfi_offset r12, -16
    push %r13
    .cfi_def_cfa_offset 24
    .cfi_offset r13, -24
    push $0
    .cfi_def_cfa_offset 32
    mov 24(%rsp), %rdi
    lea -32(%rsp), %r12
    note_registers
    call rebuilds_registers
function after_rebuild
    pop %rax
    pop %r13
    pop %r12
    ret
    .cfi_endproc
end with_computed_registers

function rebuilds_registers
    .cfi_startproc
    push $0
    .cfi_def_cfa_offset 16
    .cfi_escape 0x14, 12, 4 /* DW_CFA_val_offset: r12 is the CFA less 32 */
    mov %rbx, %r13
    .cfi_register rbx, r13
    .cfi_undefined r13
    xor %r12d, %r12d
    xor %ebx, %ebx
    call subject_callback
    mov %r13, %rbx
    pop %rax
    .cfi_def_cfa_offset 8
    lea -24(%rsp), %r12
    ret
    .cfi_endproc
end rebuilds_registers

/* Returns what rbx holds after the callback, having set it to 1. */
function returns_rbx
    .cfi_startproc
    .cfi_personality 0x1b, leaf_without_cfi /* DW_EH_PE_pcrel | DW_EH_PE_sdata4 */
    .cfi_lsda 0x1b, on_entry
    mov (%rsp), %rdi
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset rbx, -16
    mov $1, %ebx
    call saves_rbx
function after_save
    mov %rbx, %rax
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
end returns_rbx

function saves_rbx
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset rbx, -16
    call subject_callback
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
end saves_rbx

function with_damaged_cfi
    .cfi_startproc
    push $0
    .cfi_escape 0x0b /* DW_CFA_restore_state, with no state remembered */
    call subject_callback
    pop %rax
    ret
    .cfi_endproc
end with_damaged_cfi

/* Calls time(rdi), which is in the vDSO. */
function calls_time
    .cfi_startproc
    push $0
    .cfi_def_cfa_offset 16
    call time@PLT
function after_time
    pop %rax
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
end calls_time

/* A signal trampoline as musl has it, which only its instructions give away. */
    nop
function restorer_without_cfi
    mov $15, %rax /* SYS_rt_sigreturn */
    syscall
end restorer_without_cfi

    .bss
    .balign 16
    .skip 1 << 18
side_stack_top:
    .skip 256

    .section .note.GNU-stack, "", @progbits
