/* A very small JIT for the tests, on every architecture. */
#ifndef UNSPOOL_TESTS_GENERATE_H
#define UNSPOOL_TESTS_GENERATE_H

#include "unspool/cfi_builder.h"
#include "unspool/jit.h"

UNSPOOL_BEGIN_DECLS

/* The bytes that one function's code takes, at most. */
enum {
    GENERATED_SIZE = 64
};

/* The first two differ only in the size of their frames, and their calls are at the same offset. */
enum shape {
    SHAPE_SMALL,
    SHAPE_LARGE,
    SHAPE_FRAME_POINTER /* Keeps no root, so that the frame record tells all. */
};

/* Calls callee(argument), and returns what has become of `root`, which it keeps in a register. */
typedef uintptr_t generated_function(void (*callee)(void *), void *argument, uintptr_t root);

struct generated {
    generated_function *call;
    unspool_jit_code code; /* Ready for unspool_jit_add. */
    uint64_t return_address;
    uint64_t landing_pad; /* Returns the exception register. */
    uint32_t frame_size;  /* From the stack pointer at the call to the CFA. */
    uint64_t eh_frame[20];
};

/* Returns the DWARF number of the register that holds the root. */
int root_register(void);

/* Maps room for `count` functions. */
uint8_t *generate_map(size_t count);

/* Writes a function at `place`, and its CFI, with `personality` unless that is 0. The function's
 * LSDA is the struct itself. */
void generate(struct generated *function, uint8_t *place, enum shape shape, uintptr_t personality);

/* Describes the function by a step hook, in place of its CFI. */
void generate_use_hook(struct generated *function);

UNSPOOL_END_DECLS

#endif
