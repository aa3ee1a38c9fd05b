/* Numbers frames and prints them as they come or, with UNSPOOL_PRINT_FOLD, folded at the end.
 * Async-signal-safe. */
#ifndef UNSPOOL_RUNTIME_LISTING_H
#define UNSPOOL_RUNTIME_LISTING_H

#include "runtime/digest.h"

struct listing {
    struct printer *printer;
    struct digest *digest; /* NULL unless folding. */
    uint64_t count;
};

/* Where there is no memory to fold in, every frame is printed. */
struct listing listing_open(struct printer *printer, unsigned flags);
void listing_add(struct listing *listing, const unspool_frame *frame);
void listing_close(struct listing *listing);

#endif
