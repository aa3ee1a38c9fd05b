/* Reads one FDE, and its CIE, out of a target's memory. */
#ifndef UNSPOOL_REMOTE_FDE_H
#define UNSPOOL_REMOTE_FDE_H

#include "cfi/entry.h"
#include "remote/list.h"
#include "space/space.h"

enum {
    FDE_COPY_LIMIT = 16 << 20 /* Bytes in one entry. */
};

struct entry_copy {
    LIST_OF(uint8_t) bytes;
};

/* A zeroed struct is empty. */
struct fde_copy {
    struct entry_copy fde;
    struct entry_copy cie;
};

/* Parses the .eh_frame FDE at `address`. It points into `copy`, and lasts until the next read.
 * Returns 0 or a negative unspool_error. */
int fde_copy_read(struct fde_copy *copy, unspool_space *space, uint64_t address,
                  struct cfi_fde *fde);
void fde_copy_free(struct fde_copy *copy);

#endif
