/* What an s390x host must do in its own instructions. */
#ifndef UNSPOOL_ARCH_HOST_H
#define UNSPOOL_ARCH_HOST_H

#ifndef __s390x__
#error "the compiler is for another CPU"
#endif

#include "arch.h"

#define HOST_ARCH arch_s390x
#define HOST_HAS_LATE_FAULTS true

/* Makes a system call. Returns its result, or a negative errno; errno itself is left alone. */
static inline long host_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    /* Here mmap takes its arguments in memory. */
    const long arguments[] = {a, b, c, d, e, f};
    const long mmap_number = 90;
    register long r1 __asm__("r1") = number;
    register long r2 __asm__("r2") = number == mmap_number ? (long)arguments : a;
    register long r3 __asm__("r3") = b;
    register long r4 __asm__("r4") = c;
    register long r5 __asm__("r5") = d;
    register long r6 __asm__("r6") = e;
    register long r7 __asm__("r7") = f;
    __asm__ volatile("svc 0"
                     : "+d"(r2)
                     : "d"(r1), "d"(r3), "d"(r4), "d"(r5), "d"(r6), "d"(r7)
                     : "memory");
    return r2;
}

/* Loads the tracked registers from `words`, by slot, and so jumps. It spoils r1. `shadow_stack` is
 * ignored. */
_Noreturn void host_resume(const uint64_t words[SLOT_LIMIT], uintptr_t shadow_stack);

#include "host_defaults.h"

#endif
