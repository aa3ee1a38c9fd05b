/* A lease: the sole use of something shared, for the length of a call that may never return.
 *
 * A signal handler may jump out of the call, or its thread may be cancelled. So a lease names a
 * token in its holder's stack frame. Once that frame is dead and written over, anyone can tell, and
 * take the lease. Nobody waits, and all of it is async-signal-safe. */
#ifndef UNSPOOL_OS_SYNC_LEASE_H
#define UNSPOOL_OS_SYNC_LEASE_H

#include "base/compiler.h"

#include <stdatomic.h>

/* It is free when zeroed. */
struct lease {
    atomic_uintptr_t holder; /* The address of the token. */
};

/* A local variable, which must stay in scope until the lease is returned. */
struct lease_token {
    volatile uintptr_t word;
};

enum lease_outcome {
    LEASE_BUSY,
    LEASE_TAKEN,
    LEASE_RECOVERED /* It is taken, but its last holder may have left anything half done. */
};

static ALWAYS_INLINE uintptr_t lease_token_word(const struct lease *lease)
{
    return ~(uintptr_t)lease;
}

/* Makes no system call. Acquire: pairs with lease_return. Release: shows the token to
 * lease_recover. */
static ALWAYS_INLINE enum lease_outcome lease_take(struct lease *lease, struct lease_token *token)
{
    uintptr_t holder = 0;
    token->word = lease_token_word(lease);
    if (LIKELY(atomic_compare_exchange_strong(&lease->holder, &holder, (uintptr_t)token)))
        return LEASE_TAKEN;
    /* No two live frames share an address. */
    return holder == (uintptr_t)token ? LEASE_RECOVERED : LEASE_BUSY;
}

/* Tells whether it is proved that a token no longer holds `word`, and so that its frame is gone.
 * Its stack may have been unmapped. That costs several system calls. */
bool lease_token_is_gone(uintptr_t token, uintptr_t word);

/* Takes a busy lease if its holder's frame is gone. That costs several system calls. */
enum lease_outcome lease_recover(struct lease *lease, struct lease_token *token);

static ALWAYS_INLINE void lease_return(struct lease *lease)
{
    atomic_store_explicit(&lease->holder, 0, memory_order_release);
}

#endif
