/* Assembler macros that the ports' entry.S files share. */
#ifndef UNSPOOL_ARCH_ASSEMBLY_H
#define UNSPOOL_ARCH_ASSEMBLY_H
/* clang-format off */

/* A slot's place in the `words` that host_resume takes, which are 8 bytes each on every host. */
#define SLOT(slot) (8 * (slot))

/* A section for each function lets a static link drop those that it does not use. */
.macro begin_function name
    .section .text.\name, "ax", %progbits
    .p2align 4
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm

/* DW_CFA_expression: `column` is saved in `slot` of the words at register `base` (DW_OP_breg). */
.macro cfi_in_slot column, base, slot
    .cfi_escape 0x10, \column, 3, 0x70 + \base, 0x80 | (SLOT(\slot) & 0x7f), SLOT(\slot) >> 7
.endm

/* DW_CFA_def_cfa_expression: the CFA is the stack pointer among those words (DW_OP_deref). */
.macro cfi_cfa_in_slots base
    .cfi_escape 0x0f, 3, 0x70 + \base, SLOT(1), 0x06
.endm

    .section .note.GNU-stack, "", %progbits

#endif
