/* What a 32-bit ARM host must do in its own instructions. */
#ifndef UNSPOOL_ARCH_HOST_H
#define UNSPOOL_ARCH_HOST_H

#ifndef __arm__
#error "the compiler is for another CPU"
#endif

#include "arch.h"

#define HOST_ARCH arch_arm
#define HOST_MODE_BITS 1

/* Makes a system call. Returns its result, or a negative errno; errno itself is left alone. */
long host_system_call(long number, long a, long b, long c, long d, long e, long f);

/* Fits the rest of a signal's ucontext_t to a pc that has been changed to a return address. */
#define host_redirect_context host_redirect_context
static inline void host_redirect_context(void *context, const uint64_t homes[UNTRACKED_HOMES])
{
    (void)homes;
    enum {
        PC_WORD = 23,
        CPSR_WORD = 24,
        THUMB = 1 << 5,
        IF_THEN_STATE = 0x0600fc00
    };
    /* The kernel takes the instruction set from the status register, not from the pc. */
    uintptr_t *words = context;
    words[CPSR_WORD] &= ~(uintptr_t)(THUMB | IF_THEN_STATE);
    words[CPSR_WORD] |= words[PC_WORD] & 1 ? THUMB : 0;
    words[PC_WORD] &= ~(uintptr_t)1;
}

/* Loads the tracked registers from `words`, by slot, and so jumps. It spoils r12 and lr. The pc's
 * low bit chooses the instruction set. `shadow_stack` is ignored. */
_Noreturn void host_resume(const uint64_t words[SLOT_LIMIT], uintptr_t shadow_stack);

#include "host_defaults.h"

#endif
