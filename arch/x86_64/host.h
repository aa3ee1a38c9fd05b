/* What an x86-64 host must do in its own instructions. */
#ifndef UNSPOOL_ARCH_HOST_H
#define UNSPOOL_ARCH_HOST_H

#ifndef __x86_64__
#error "the compiler is for another CPU"
#endif

#include "arch.h"

#define HOST_ARCH arch_x86_64
#define HOST_CALL_PUSHES true

/* Makes a system call. Returns its result, or a negative errno; errno itself is left alone. */
static inline long host_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* Fits the rest of a signal's ucontext_t to a pc that has been changed to a return address. */
#define host_redirect_context host_redirect_context
static inline void host_redirect_context(void *context, const uint64_t homes[UNTRACKED_HOMES])
{
    (void)homes;
    enum {
        FLAGS_WORD = 22,
        DIRECTION = 1 << 10
    };
    /* The ABI promises a clear direction flag after a call. */
    ((uintptr_t *)context)[FLAGS_WORD] &= ~(uintptr_t)DIRECTION;
}

/* Loads the tracked registers from `words`, by slot, and so jumps. It may spoil two scratch
 * registers that carry no argument, result or exception data. Unless `shadow_stack` is 0, it
 * first pops the hardware shadow stack up to there. */
_Noreturn void host_resume(const uint64_t words[SLOT_LIMIT], uintptr_t shadow_stack);

#include "host_defaults.h"

#endif
