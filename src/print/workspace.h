/* The memory that a printer works in. It is lent from a pool, so that a signal handler that jumps
 * out of a printer leaks nothing. Async-signal-safe. */
#ifndef UNSPOOL_PRINT_WORKSPACE_H
#define UNSPOOL_PRINT_WORKSPACE_H

#include "base/container/vector.h"
#include "os/sync/lease.h"
#include "print/fold.h"
#include "unspool/print.h"

enum {
    LISTED_MODULES_MAX = 128 /* Past so many modules, a build ID may be listed more than once. */
};

struct workspace {
    struct arena arena;
    struct vector chain; /* Of char: a copy of a chain of calls, and then its strings. */
    size_t module_count;
    uint64_t modules[LISTED_MODULES_MAX]; /* The ends of those whose build IDs are printed. */
    char line[UNSPOOL_LINE_MAX];
    struct fold fold;
};

/* It must stay where it is, in the borrower's stack frame, until the workspace is given back. */
struct workspace_loan {
    struct lease *lease; /* NULL if the workspace is the borrower's own. */
    struct lease_token token;
};

/* Returns a workspace, or NULL if there is no memory. Without `use_pool`, or if all the pool's are
 * in use, it is a new one. */
struct workspace *workspace_borrow(struct workspace_loan *loan, bool use_pool);
void workspace_give_back(struct workspace_loan *loan, struct workspace *workspace);

#endif
