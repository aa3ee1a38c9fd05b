/* What an AArch64 host must do in its own instructions. */
#ifndef UNSPOOL_ARCH_HOST_H
#define UNSPOOL_ARCH_HOST_H

#ifndef __aarch64__
#error "the compiler is for another CPU"
#endif

#include "arch.h"

#include <errno.h>
#include <sys/auxv.h>

#define HOST_ARCH arch_aarch64

/* Makes a system call. Returns its result, or a negative errno; errno itself is left alone. */
static inline long host_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* Returns the bits of a return address that are address, not signature, in this process. */
#define host_return_address_mask host_return_address_mask
static inline uintptr_t host_return_address_mask(void)
{
    /* xpaclri fills the signature field with copies of bit 55, whichever key signed it. It is
     * encoded as a hint, so a processor without pointer authentication skips it. */
    register uintptr_t x30 __asm__("x30") = ((uintptr_t)1 << 55) - 1;
    __asm__("hint #7" : "+r"(x30));
    return x30;
}

/* Reads the description's one constant, VG. Returns false if this CPU has no SVE. */
#define host_read_constant host_read_constant
static inline bool host_read_constant(unsigned slot, uint64_t *value)
{
    (void)slot;
    if (!(getauxval(AT_HWCAP) & HWCAP_SVE))
        return false;
    /* cntd x0, as a number so that it assembles without SVE. Volatile, since prctl can change it.
     */
    register uint64_t x0 __asm__("x0");
    __asm__ volatile(".inst 0x04e0e3e0" : "=r"(x0));
    *value = x0;
    return true;
}

/* Fits the rest of a signal's ucontext_t to a pc that has been changed to a return address. */
#define host_redirect_context host_redirect_context
static inline void host_redirect_context(void *context, const uint64_t homes[UNTRACKED_HOMES])
{
    (void)homes;
    enum {
        PSTATE_WORD = 56,
        BRANCH_TYPE = 3 << 10
    };
    /* If the signal came just after an indirect branch, the new pc would need a landing pad. */
    ((uintptr_t *)context)[PSTATE_WORD] &= ~(uintptr_t)BRANCH_TYPE;
}

/* A function that uses SME's ZA leaves it to its callees to save, through a block in its frame that
 * TPIDR2_EL0 points to. A jump may abandon that frame, and a landing pad expects ZA to be off. The
 * instructions are numbers, so that they assemble without SME. */
static inline void host_turn_za_off(void)
{
    enum {
        HAS_SME = 1 << 23
    };
    int saved = errno; /* musl sets it if the kernel is too old to have this entry. */
    bool has_sme = getauxval(AT_HWCAP2) & HAS_SME;
    errno = saved;
    const struct {
        void *buffer;
        uint16_t slices;
    } *block = NULL;
    if (has_sme)
        __asm__ volatile("mrs %0, S3_3_C13_C0_5" : "=r"(block)); /* TPIDR2_EL0 */
    if (!block)
        return;
    void *next = block->buffer;
    for (unsigned slice = 0; next && slice < block->slices; slice++) {
        register void *x0 __asm__("x0") = next;
        register unsigned w12 __asm__("w12") = slice;
        /* str za[w12, 0], [x0]; addsvl x0, x0, #1 */
        __asm__ volatile(".inst 0xe1200000, 0x04205820" : "+r"(x0) : "r"(w12) : "memory");
        next = x0;
    }
    __asm__ volatile("msr S3_3_C13_C0_5, xzr\n .inst 0xd503447f" : : : "memory"); /* smstop za */
}

_Noreturn void host_jump(const uint64_t words[SLOT_LIMIT]);

/* Loads the tracked registers from `words`, by slot, and so jumps. It spoils x16 and x17.
 * `shadow_stack` is ignored: the library is not marked for the guarded control stack. */
static inline _Noreturn void host_resume(const uint64_t words[SLOT_LIMIT], uintptr_t shadow_stack)
{
    (void)shadow_stack;
    host_turn_za_off();
    host_jump(words);
}

#include "host_defaults.h"

#endif
