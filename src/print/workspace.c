/* Lends workspaces, and takes back those whose borrowers were jumped out of. */
#include "print/workspace.h"

#include "base/pages.h"
#include "os/system.h"

enum {
    WORKSPACES_KEPT = 32
};

static struct pool_slot {
    struct lease lease;
    struct workspace *workspace;
} pool[WORKSPACES_KEPT];

/* Recovering a lease takes system calls, so a free one is looked for first. */
static struct pool_slot *claim_slot(struct lease_token *token)
{
    for (struct pool_slot *slot = pool; slot < pool + WORKSPACES_KEPT; slot++) {
        if (lease_take(&slot->lease, token) != LEASE_BUSY)
            return slot;
    }
    for (struct pool_slot *slot = pool; slot < pool + WORKSPACES_KEPT; slot++) {
        if (lease_recover(&slot->lease, token) != LEASE_BUSY)
            return slot;
    }
    return NULL;
}

struct workspace *workspace_borrow(struct workspace_loan *loan, bool use_pool)
{
    struct pool_slot *slot = use_pool ? claim_slot(&loan->token) : NULL;
    loan->lease = slot ? &slot->lease : NULL;
    if (!slot)
        return pages_map(sizeof(struct workspace));
    if (!slot->workspace) {
        uint64_t mask = system_defer_signals();
        slot->workspace = pages_map(sizeof *slot->workspace);
        system_restore_signals(mask);
    }
    return slot->workspace;
}

void workspace_give_back(struct workspace_loan *loan, struct workspace *workspace)
{
    if (loan->lease) {
        lease_return(loan->lease);
    } else if (workspace) {
        arena_release(&workspace->arena);
        pages_unmap(workspace, sizeof *workspace);
    }
}
