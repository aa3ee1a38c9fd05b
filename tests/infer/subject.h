/* Functions that are compiled with neither tables nor frame pointers, and keep a shadow stack. */
#ifndef UNSPOOL_TESTS_INFER_SUBJECT_H
#define UNSPOOL_TESTS_INFER_SUBJECT_H

#include <stddef.h>
#include <stdint.h>

enum {
    SHADOW_LIMIT = 64
};

struct shadow_frame {
    uintptr_t function;
    uintptr_t return_address;
};

/* A function is on it from the end of its prologue to the start of its epilogue. */
extern volatile struct shadow_frame shadow[SHADOW_LIMIT];
extern volatile size_t shadow_depth;

/* Returns the start of the last of the subject's functions that begins at or before `address`. */
uintptr_t subject_function_at(uintptr_t address);

/* It leaves the shadow stack before its last call, which the compiler need not make a jump. */
unsigned subject_tail_call(unsigned seed, unsigned depth);

/* Works, from under a call that never returns, and calls `between_rounds` until that jumps out. */
_Noreturn void subject_run(void (*between_rounds)(void));

#endif
