/* The frame that personality routines see: a struct _Unwind_Context.
 *
 * The ABI calls it opaque, but it is not. glibc loads libgcc_s for pthread_exit, so libgcc's
 * contexts reach our accessors. Ours reach libgcc's accessors, through glibc's stop function and
 * through each module that was linked with -static-libgcc. So ours begin with libgcc's layout,
 * which libgcc keeps fixed for the same reason, and one set of accessors serves both. */
#ifndef UNSPOOL_EH_CONTEXT_H
#define UNSPOOL_EH_CONTEXT_H

#include "eh/abi.h"
#include "libgcc.h"
#include "unspool/cursor.h"

struct context {
    uintptr_t registers[LIBGCC_COLUMNS]; /* Each a value if `by_value` says so, else an address. */
    uintptr_t sp;                        /* What _Unwind_GetCFA gives: the callee's CFA. */
    uintptr_t pc;
    uintptr_t lsda;
    struct bases bases;
    uintptr_t flags;
    uintptr_t version;
    uintptr_t arguments_size;
    uint8_t by_value[LIBGCC_COLUMNS];
};

/* A context of our own, and the walk behind it. */
struct unwinding {
    struct context context;
    personality_routine *personality; /* NULL if the frame has none. */
    unspool_cursor cursor;
};

/* Prepares an unwinding whose cursor has just been started. It will never pass a guessed frame. */
void unwinding_start(struct unwinding *unwinding);

/* Makes the context describe the cursor's frame. Returns 0, also if the frame has no CFI, or a
 * negative unspool_error. */
int unwinding_describe(struct unwinding *unwinding);

/* As unwinding_describe, after moving outward to the nearest frame that has a personality routine,
 * which may be the present one. Returns 1, or what the step that could not move returned. */
int unwinding_find_personality(struct unwinding *unwinding);

/* Makes the context describe the frame beyond the outermost, whose pc is 0. */
void unwinding_describe_end(struct unwinding *unwinding);

/* Returns a number that tells this frame from all others on its stack. */
uintptr_t unwinding_identity(const struct unwinding *unwinding);

/* Jumps to the landing pad that the personality routine has chosen. Returns only on failure. */
void unwinding_land(struct unwinding *unwinding);

#endif
