/* What most hosts have in common. Each host.h defines the names in which its CPU differs, and then
 * includes this. To replace a function, it defines that name as a macro for itself. */
#ifndef UNSPOOL_ARCH_HOST_DEFAULTS_H
#define UNSPOOL_ARCH_HOST_DEFAULTS_H

#include "arch.h"

/* These three repeat the description's `mode_bits`, `call_pushes` and `late_faults` as constants,
 * for the backtrace loop. */
#ifndef HOST_MODE_BITS
#define HOST_MODE_BITS 0
#endif

#ifndef HOST_CALL_PUSHES
#define HOST_CALL_PUSHES false
#endif

#ifndef HOST_HAS_LATE_FAULTS
#define HOST_HAS_LATE_FAULTS false
#endif

#ifndef host_return_address_mask
/* Returns the bits of a return address that are address, not signature, in this process. */
static inline uintptr_t host_return_address_mask(void)
{
    return UINTPTR_MAX;
}
#endif

#ifndef host_read_constant
/* Reads one of the description's `constants`. Returns false if this CPU does not have it. */
static inline bool host_read_constant(unsigned slot, uint64_t *value) /* NOLINT: ports write it. */
{
    (void)slot, (void)value;
    return false;
}
#endif

#ifndef host_redirect_context
/* Fits the rest of a signal's ucontext_t to a pc that has been changed to a return address. */
static inline void host_redirect_context(void *context, const uint64_t homes[UNTRACKED_HOMES])
{
    (void)context, (void)homes;
}
#endif

#endif
