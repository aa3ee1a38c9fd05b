/* What a RISC-V 64 host must do in its own instructions. */
#ifndef UNSPOOL_ARCH_HOST_H
#define UNSPOOL_ARCH_HOST_H

#ifndef __riscv
#error "the compiler is for another CPU"
#endif

#include "arch.h"

#include <sys/auxv.h>

#define HOST_ARCH arch_riscv64

/* Makes a system call. Returns its result, or a negative errno; errno itself is left alone. */
static inline long host_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long a7 __asm__("a7") = number;
    register long a0 __asm__("a0") = a;
    register long a1 __asm__("a1") = b;
    register long a2 __asm__("a2") = c;
    register long a3 __asm__("a3") = d;
    register long a4 __asm__("a4") = e;
    register long a5 __asm__("a5") = f;
    __asm__ volatile("ecall"
                     : "+r"(a0)
                     : "r"(a7), "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5)
                     : "memory");
    return a0;
}

/* Reads the description's `machine_column`, vlenb. Returns false if this CPU has no vectors. */
#define host_read_constant host_read_constant
static inline bool host_read_constant(unsigned slot, uint64_t *value)
{
    (void)slot;
    if (!(getauxval(AT_HWCAP) & 1 << ('V' - 'A')))
        return false;
    uint64_t bytes;
    __asm__ volatile("csrr %0, 0xc22" : "=r"(bytes)); /* By number, to assemble without V. */
    *value = bytes;
    return true;
}

/* Loads the tracked registers from `words`, by slot, and so jumps. It spoils t1 and t2, and leaves
 * gp and tp, which no frame changes. `shadow_stack` is ignored. */
_Noreturn void host_resume(const uint64_t words[SLOT_LIMIT], uintptr_t shadow_stack);

#include "host_defaults.h"

#endif
