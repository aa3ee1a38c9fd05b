/* Reads one FDE, and its CIE, out of a target's memory. */
#ifndef UNSPOOL_REMOTE_FDE_H
#define UNSPOOL_REMOTE_FDE_H

#include "base/container/vector.h"
#include "cfi/entry.h"
#include "space/space.h"

enum {
    FDE_COPY_LIMIT = 16 << 20 /* Bytes in one entry. */
};

/* Room for the bytes of each, in the space's arena. A zeroed struct is empty. */
struct fde_copy {
    struct vector fde;
    struct vector cie;
};

/* Parses the .eh_frame FDE at `address`. It points into `copy`, and lasts until the next read.
 * Returns 0 or a negative unspool_error. */
int fde_copy_read(struct fde_copy *copy, unspool_space *space, uint64_t address,
                  struct cfi_fde *fde);

#endif
