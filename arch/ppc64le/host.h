/* What a little-endian 64-bit PowerPC host must do in its own instructions. */
#ifndef UNSPOOL_ARCH_HOST_H
#define UNSPOOL_ARCH_HOST_H

#if !defined(__powerpc64__) || _CALL_ELF != 2 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the compiler is for another CPU"
#endif

#include "arch.h"

#include <signal.h>

#define HOST_ARCH arch_ppc64le

/* Makes a system call. Returns its result, or a negative errno; errno itself is left alone. */
static inline long host_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r0 __asm__("r0") = number;
    register long r3 __asm__("r3") = a;
    register long r4 __asm__("r4") = b;
    register long r5 __asm__("r5") = c;
    register long r6 __asm__("r6") = d;
    register long r7 __asm__("r7") = e;
    register long r8 __asm__("r8") = f;
    /* The kernel marks a failure in cr0, and gives a positive errno. */
    __asm__ volatile("sc\n\tbns+ 1f\n\tneg %1, %1\n1:"
                     : "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6), "+r"(r7), "+r"(r8)
                     :
                     : "r9", "r10", "r11", "r12", "cr0", "ctr", "xer", "memory");
    return r3;
}

/* Fits the rest of a signal's ucontext_t to a pc that has been changed to a return address. `homes`
 * has the addresses of cr2 to cr4, v20 to v31 and the TOC pointer, or 0 for each that is right. */
#define host_redirect_context host_redirect_context
static inline void host_redirect_context(void *context, const uint64_t homes[UNTRACKED_HOMES])
{
    enum {
        FIELDS = 3,
        FIRST_VECTOR = 20,
        VECTOR_SIZE = 16,
        CR_POSITION = 38
    };
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    for (size_t i = 0; i < UNTRACKED_HOMES; i++) {
        const void *home = (const void *)homes[i];
        if (!home)
            continue;
        if (i < FIELDS) {
            uint32_t field = UINT32_C(0x00f00000) >> 4 * i;
            uint32_t saved;
            memcpy(&saved, home, sizeof saved);
            machine->gp_regs[CR_POSITION] &= ~(unsigned long)field;
            machine->gp_regs[CR_POSITION] |= saved & field;
        } else if (i == UNTRACKED_TOC) {
            memmove(&machine->gp_regs[2], home, sizeof machine->gp_regs[2]);
        } else if (machine->v_regs) {
            memcpy((char *)machine->v_regs + (FIRST_VECTOR + i - FIELDS) * VECTOR_SIZE, home,
                   VECTOR_SIZE);
        }
    }
}

/* Loads the tracked registers from `words`, by slot, and the untracked ones from the homes that
 * follow them, and so jumps. It spoils r5 to r8 and the count register. `shadow_stack` is ignored.
 */
_Noreturn void host_resume(const uint64_t words[SLOT_LIMIT + UNTRACKED_HOMES],
                           uintptr_t shadow_stack);

#include "host_defaults.h"

#endif
