/* What an i386 host must do in its own instructions. */
#ifndef UNSPOOL_ARCH_HOST_H
#define UNSPOOL_ARCH_HOST_H

#ifndef __i386__
#error "the compiler is for another CPU"
#endif

#include "arch.h"

#define HOST_ARCH arch_i386
#define HOST_CALL_PUSHES true

/* Makes a system call. Returns its result, or a negative errno; errno itself is left alone. */
long host_system_call(long number, long a, long b, long c, long d, long e, long f);

/* Fits the rest of a signal's ucontext_t to a pc that has been changed to a return address. */
#define host_redirect_context host_redirect_context
static inline void host_redirect_context(void *context, const uint64_t homes[UNTRACKED_HOMES])
{
    (void)homes;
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

#include "host_defaults.h"

#endif
