/* A stack of any depth in a fixed size, with its recursion folded. Async-signal-safe. */
#ifndef UNSPOOL_RUNTIME_DIGEST_H
#define UNSPOOL_RUNTIME_DIGEST_H

#include "symbol/print.h"

enum {
    DIGEST_FRAMES = 512, /* A stack that folds to more loses its middle. */
    DIGEST_PERIOD = 64,  /* The longest cycle of calls that is folded. */
    DIGEST_REPEATS = 8   /* Fewer repeated frames than this are not worth a fold. */
};

struct digest_frame {
    uint64_t address; /* The lookup address. */
    uint64_t number;
    uint64_t folded; /* How many frames after this one repeat the `period` that end with it. */
    uint8_t period;
    uint8_t method;
};

/* A zeroed struct is empty. */
struct digest {
    size_t count;
    uint64_t depth;
    int stop;
    /* By period less 1: how many of the last frames each equal the one that period before. */
    uint8_t runs[DIGEST_PERIOD];
    struct digest_frame frames[DIGEST_FRAMES];
};

void digest_add(struct digest *digest, const unspool_frame *frame);

/* Adds the cursor's frame and all its callers. */
void digest_walk(struct digest *digest, unspool_cursor *cursor);

/* Prints the frame at `index`, and a line for whatever is not shown after it. */
void digest_print_frame(const struct digest *digest, size_t index, struct printer *printer);

#endif
