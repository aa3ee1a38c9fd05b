/* The two entry points of a function in the ELF V2 ABI, for the port's assembly files. */
#ifndef UNSPOOL_ARCH_GLOBAL_ENTRY_H
#define UNSPOOL_ARCH_GLOBAL_ENTRY_H
/* clang-format off */

    .abiversion 2

/* A caller in another module passes the function's address in r12, from which it finds its TOC. A
 * caller that shares the TOC enters after these two instructions. */
.macro global_entry name
0:  addis 2, 12, (.TOC. - 0b)@ha
    addi 2, 2, (.TOC. - 0b)@l
    .localentry \name, . - \name
.endm

#endif
