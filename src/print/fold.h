/* A stack of any depth in a fixed size, with its recursion folded. Async-signal-safe. */
#ifndef UNSPOOL_PRINT_FOLD_H
#define UNSPOOL_PRINT_FOLD_H

#include "print/stored_frame.h"

enum {
    FOLD_FRAMES = 512, /* A stack that folds to more loses its middle. */
    FOLD_PERIOD = 64,  /* The longest cycle of calls that is folded. */
    FOLD_REPEATS = 8   /* Fewer repeated frames than this are not worth a fold. */
};

struct fold_frame {
    struct stored_frame frame;
    uint64_t number;
    uint64_t folded; /* How many frames after this one repeat the `period` that end with it. */
    uint8_t period;
};

/* It is empty if all before `frames` is zero. */
struct fold {
    size_t count;
    uint64_t depth;
    int stop;
    /* By period less 1: how many of the last frames each equal the one that period before. */
    uint8_t runs[FOLD_PERIOD];
    struct fold_frame frames[FOLD_FRAMES];
};

struct printer;

void fold_clear(struct fold *fold);
void fold_add(struct fold *fold, const unspool_frame *frame);

/* Adds the cursor's frame and all its callers, with their script frames. */
void fold_walk(struct fold *fold, unspool_cursor *cursor, int tid, bool keeps_plumbing);

/* Calls printer_module for each frame. */
void fold_print_modules(const struct fold *fold, struct printer *printer);

/* Prints the frame at `index`, and a line for whatever is not shown after it. */
void fold_print_frame(const struct fold *fold, size_t index, struct printer *printer);

#endif
