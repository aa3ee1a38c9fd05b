/* Target architectures and their registers. */
#ifndef UNSPOOL_ARCH_H
#define UNSPOOL_ARCH_H

#include "base.h"

UNSPOOL_BEGIN_DECLS

/* The values are ELF machine numbers. Each stands for one word size and one byte order, and a file
 * with another is refused. Every host reads every target. */
typedef enum unspool_arch {
    UNSPOOL_ARCH_I386 = 3,
    UNSPOOL_ARCH_PPC64LE = 21,
    UNSPOOL_ARCH_S390X = 22,
    UNSPOOL_ARCH_ARM = 40,
    UNSPOOL_ARCH_X86_64 = 62,
    UNSPOOL_ARCH_AARCH64 = 183,
    UNSPOOL_ARCH_RISCV64 = 243
} unspool_arch;

/* A register is named by its DWARF number in the target's psABI, or by one of these roles. */
enum {
    UNSPOOL_REGISTER_PC = -1,
    UNSPOOL_REGISTER_SP = -2,
    UNSPOOL_REGISTER_FP = -3,
    UNSPOOL_REGISTER_LINK = -4 /* Only where calls leave the return address in a register. */
};

/* One register and its value. */
typedef struct unspool_register {
    int number;
    uint64_t value;
} unspool_register;

/* Names an architecture, such as "x86-64".
 *
 * Returns a static string, or NULL if there is no port to it.
 *
 * Async-signal-safe. */
UNSPOOL_API const char *unspool_arch_name(unspool_arch arch);

/* Names a register, by its DWARF number and not by a role, as readelf spells it, such as "rbx".
 *
 * Returns a static string, or NULL if it has no name.
 *
 * Async-signal-safe. */
UNSPOOL_API const char *unspool_register_name(unspool_arch arch, int number);

UNSPOOL_END_DECLS

#endif
