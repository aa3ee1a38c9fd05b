/* Writes the CFI of one generated function from a description of what its instructions do.
 *
 * Each event takes `at`: the offset, from the function's start, of the end of the instruction that
 * caused it. Offsets must not fall. The builder remembers its first error, and
 * unspool_cfi_builder_finish returns it, so there is one check. */
#ifndef UNSPOOL_CFI_BUILDER_H
#define UNSPOOL_CFI_BUILDER_H

#include "arch.h"
#include "base.h"

UNSPOOL_BEGIN_DECLS

/* A buffer of this many bytes is always enough for that many events. */
#define UNSPOOL_CFI_BUILDER_SIZE(events) (96 + 24 * (size_t)(events))

/* How many states can be remembered at once. */
#define UNSPOOL_CFI_BUILDER_STATES_MAX 8

/* A plain value, with nothing to destroy. */
typedef struct unspool_cfi_builder {
    uint64_t opaque[48];
} unspool_cfi_builder;

/* Starts a function for `arch`, in the state just after the call to it. The CFI will be written to
 * the `size` bytes at `buffer`.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_init(unspool_cfi_builder *builder, unspool_arch arch,
                                          void *buffer, size_t size);

/* Notes that the stack grew by `bytes`, or shrank if that is negative.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_grow(unspool_cfi_builder *builder, uint32_t at, int32_t bytes);

/* Notes that the caller's value of a register was stored at the stack pointer plus `offset`. It is
 * an error if it is saved already.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_save(unspool_cfi_builder *builder, uint32_t at, int number,
                                          int32_t offset);

/* Notes that a saved register holds the caller's value again. If it was the frame pointer, the
 * frame is found from the stack pointer again.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_restore(unspool_cfi_builder *builder, uint32_t at, int number);

/* Notes that the caller's value of a register was pushed: a growth by its size, and a save. For a
 * push of any other value, use unspool_cfi_builder_grow.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_push(unspool_cfi_builder *builder, uint32_t at, int number);

/* Notes that the caller's value of a register was popped.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_pop(unspool_cfi_builder *builder, uint32_t at, int number);

/* Notes that a register was set to the stack pointer plus `offset`, and is now the frame pointer.
 * From here the stack pointer may move without notice, except before a save or a push.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_set_frame(unspool_cfi_builder *builder, uint32_t at,
                                               int number, int32_t offset);

/* Notes that the stack pointer was set to the frame pointer plus `offset`. x86's `leave` is this
 * with an offset of 0, and a pop.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_reset_stack(unspool_cfi_builder *builder, uint32_t at,
                                                 int32_t offset);

/* Remembers the present state. Call it before an epilogue that has more code after it.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_remember(unspool_cfi_builder *builder);

/* Notes that the code from `at` on is in the state that was last remembered, and forgets that one.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_recall(unspool_cfi_builder *builder, uint32_t at);

/* Notes that from `at` on the function has no caller, as at the base of a fiber.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_outermost(unspool_cfi_builder *builder, uint32_t at);

/* Gives the function a personality routine and a language-specific data area, so that it can catch
 * exceptions or clean up. They pass through a function that has none.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cfi_builder_set_personality(unspool_cfi_builder *builder,
                                                     uint64_t personality, uint64_t lsda);

/* Completes the CFI for a function that runs from `start` up to `end`, and ends the builder's life.
 * The buffer then holds a terminated .eh_frame section, for unspool_jit_add or __register_frame.
 * Its addresses are absolute, so it may be copied elsewhere.
 *
 * Returns its size, UNSPOOL_ERROR_TRUNCATED if the buffer is too small, UNSPOOL_ERROR_LIMIT if too
 * many states were remembered, UNSPOOL_ERROR_UNSUPPORTED_MACHINE, or UNSPOOL_ERROR_INVALID_ARGUMENT
 * if an event made no sense.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cfi_builder_finish(unspool_cfi_builder *builder, uint64_t start,
                                           uint64_t end);

UNSPOOL_END_DECLS

#endif
