/* Recovers leases from holders that will never return them. */
#include "os/sync/lease.h"

#include "os/safe_read.h"
#include "os/system.h"
#include "unspool/base.h"

/* While one thread looks at a token, the lease holds that thread's own mark. A holder that returns
 * the lease in the meantime erases the mark, so no verdict outlives the holder that it is about. */
enum {
    UNDER_REVIEW = 1
};

bool lease_token_is_gone(uintptr_t token, uintptr_t word)
{
    uintptr_t found;
    int error = safe_read_by_pipe(token, &found, sizeof found);
    return error ? error == UNSPOOL_ERROR_UNREADABLE : found != word;
}

enum lease_outcome lease_recover(struct lease *lease, struct lease_token *token)
{
    uintptr_t holder = atomic_load(&lease->holder);
    uintptr_t mark = (uintptr_t)token | UNDER_REVIEW;
    if (holder == 0 || (holder & UNDER_REVIEW))
        return LEASE_BUSY;
    token->word = lease_token_word(lease);
    uint64_t mask = system_defer_signals();
    bool is_recovered = false;
    if (atomic_compare_exchange_strong(&lease->holder, &holder, mark)) {
        bool is_gone = lease_token_is_gone(holder, lease_token_word(lease));
        is_recovered = atomic_compare_exchange_strong(&lease->holder, &mark,
                                                      is_gone ? (uintptr_t)token : holder) &&
                       is_gone;
    }
    system_restore_signals(mask);
    return is_recovered ? LEASE_RECOVERED : LEASE_BUSY;
}
