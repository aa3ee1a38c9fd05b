/* Finds, with no symbols, where control may enter the code before an address: at a prologue, or by
 * a jump from afar. */
#ifndef UNSPOOL_INFER_PROLOGUE_H
#define UNSPOOL_INFER_PROLOGUE_H

#include "infer/code.h"

struct prologue {
    uint64_t address;  /* The first instruction of a straight run that lowers or copies the sp. */
    bool is_aligned;   /* That run starts where an optimizing compiler would start a function. */
    bool has_moved_sp; /* Of the run that leads up to the limit, whether or not it is that one. */
};

/* Tells whether the instruction at `address` pushes the link register. */
bool prologue_pushes_link(struct code *code, uint64_t address);

/* Finds the last one before the instruction at `limit`, and not before `lowest`. */
bool prologue_find(struct code *code, uint64_t lowest, uint64_t limit, struct prologue *prologue);

/* Tells whether the straight run that leads up to `address` has touched the sp. */
bool prologue_has_begun(struct code *code, uint64_t address);

struct jump {
    uint64_t source;
    uint64_t target;
    bool is_call;
};

enum {
    JUMP_BLOCK_SIZE = 800
};

/* Finds the long jump or call with the highest target that is above `lowest` and not above
 * `address`. That is how a function enters its cold part. A wide search reads megabytes if it must,
 * through `block`. The work that is left starts afresh. */
bool jump_find(struct code *code, uint64_t lowest, uint64_t address, bool is_wide,
               uint8_t block[JUMP_BLOCK_SIZE], struct jump *jump);

#endif
