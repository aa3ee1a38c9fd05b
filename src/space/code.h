/* Code that no module describes, such as a JIT's, and how a space learns of it. */
#ifndef UNSPOOL_SPACE_CODE_H
#define UNSPOOL_SPACE_CODE_H

#include "cfi/entry.h"
#include "space/space.h"
#include "unspool/jit.h"

/* The registry stores these, and other processes read them, so their values are fixed. */
enum code_kind {
    CODE_NAME_ONLY,     /* The module's tables or the fallbacks step it. */
    CODE_CFI,           /* By `fde`, which covers the address. */
    CODE_FRAME_POINTER, /* It is declared to keep a frame record. */
    CODE_HOOK,          /* By `step`, which only the process itself can call. */
    CODE_ELSEWHERE,     /* By what `other` has for the address less `other_bias`. */
};

/* Its pointers are valid until space_release_code. */
struct generated_code {
    uint64_t start;
    uint64_t end;
    enum code_kind kind;
    const char *name; /* May be NULL. */
    const char *file; /* Of the address that was asked for. May be NULL. */
    unsigned line;
    unsigned column;
    struct cfi_fde fde;
    unspool_step_hook *step;
    void *step_data;
    unspool_space *other;
    uint64_t other_bias;

    /* The look-up's own. */
    atomic_uint *pin;
    uint64_t signal_mask;
};

/* Embed it, and store it in the space's `code_provider` with release order. */
struct code_provider {
    /* Fills in the code at `address`, which starts zeroed. Returns 0,
     * UNSPOOL_ERROR_NOT_FOUND, or another negative unspool_error, which stops the walk. */
    int (*find)(struct code_provider *provider, unspool_space *space, uint64_t address,
                struct generated_code *code);
    /* Nothing outside [low, high) is asked for. Widen them before publishing code. */
    _Alignas(8) _Atomic uint64_t low;
    _Atomic uint64_t high;
    /* On the local space, `find` and the use of its result run inside this, with signals blocked so
     * that a handler that jumps away or parks the thread cannot hold up a removal. The provider
     * resets it in the child of a fork. */
    struct grace_period readers;
};

/* Tells whether the provider would be asked about `address`. */
static ALWAYS_INLINE bool space_may_have_code(unspool_space *space, uint64_t address)
{
    struct code_provider *provider =
        atomic_load_explicit(&space->code_provider, memory_order_acquire);
    return provider &&
           range_holds(atomic_load(&provider->low), atomic_load(&provider->high), address);
}

/* Returns 0, after which the caller must release the code, or what `find` does. */
int space_find_code(unspool_space *space, uint64_t address, struct generated_code *code);
void space_release_code(struct generated_code *code);

/* Call the first after publishing a range. Call the second after unpublishing one, and then
 * grace_period_wait before freeing what it points to. Another space's backend may call
 * cache_invalidate.
 */
void space_code_added(unspool_space *space, uint64_t start, uint64_t end);
void space_code_removed(unspool_space *space, uint64_t start, uint64_t end);

#endif
