/* What an i386 host must do in its own instructions. */
#ifndef UNSPOOL_ARCH_HOST_H
#define UNSPOOL_ARCH_HOST_H

#include "arch.h"

#define HOST_ARCH arch_i386

/* The description's `mode_bits`, as a constant for the backtrace loop. */
#define HOST_MODE_BITS 0

/* Whether a call pushes the return address, which puts it just below the CFA. */
#define HOST_CALL_PUSHES true

/* Makes a system call. Returns its result, or a negative errno; errno itself is left alone. */
long host_system_call(long number, long a, long b, long c, long d, long e, long f);

/* Returns the bits of a return address that are address, not signature, in this process. */
static inline uintptr_t host_return_address_mask(void)
{
    return UINTPTR_MAX;
}

/* Reads one of the description's `constants`. There are none. */
static inline bool host_read_constant(unsigned slot,
                                      uint64_t *value) /* NOLINT: AArch64 writes it. */
{
    (void)slot, (void)value;
    return false;
}

/* Fits the rest of a signal's ucontext_t to a pc that has been changed to a return address. */
static inline void host_redirect_context(void *context)
{
    enum {
        FLAGS_WORD = 21,
        DIRECTION = 1 << 10
    };
    /* The ABI promises a clear direction flag after a call. */
    ((uintptr_t *)context)[FLAGS_WORD] &= ~(uintptr_t)DIRECTION;
}

/* Loads the tracked registers from `words`, by slot, and so jumps. It spoils ecx, and the word
 * below the new stack pointer. Unless `shadow_stack` is 0, it first pops the hardware shadow stack
 * up to there. */
_Noreturn void host_resume(const uint64_t words[SLOT_LIMIT], uintptr_t shadow_stack);

#endif
