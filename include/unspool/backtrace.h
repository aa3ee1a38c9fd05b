/* A whole stack in one call. */
#ifndef UNSPOOL_BACKTRACE_H
#define UNSPOOL_BACKTRACE_H

#include "base.h"
#include "cursor.h"

UNSPOOL_BEGIN_DECLS

/* Stores the pcs of this thread's frames in `pcs`, innermost first, leaving out the first `skip`.
 * The first frame is the function that calls this. The pcs are unadjusted; a cursor tells which of
 * them were interrupted and how each was found.
 *
 * Unless `stop` is NULL it receives why the walk ended: 0 at the outermost frame,
 * UNSPOOL_ERROR_TRUNCATED if there are more than `capacity` frames, or what unspool_step returned.
 *
 * Returns how many pcs it stored.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_backtrace(void **pcs, size_t capacity, size_t skip, int *stop);

/* As unspool_backtrace, from the ucontext_t that a signal handler receives. The first frame is the
 * interrupted one. With no context, `stop` receives UNSPOOL_ERROR_INVALID_ARGUMENT.
 *
 * Returns how many pcs it stored.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_backtrace_context(const void *context, void **pcs, size_t capacity,
                                             size_t skip, int *stop);

/* Describes the frames from the cursor's outward, in any address space, and sets `stop` as
 * unspool_backtrace does. After UNSPOOL_ERROR_TRUNCATED the cursor is at the first frame left out,
 * so that another call goes on from there.
 *
 * Returns how many frames it stored.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API size_t unspool_cursor_backtrace(unspool_cursor *cursor, unspool_frame *frames,
                                            size_t capacity, int *stop);

/* Promises that `size` bytes at `base` are a stack that stays readable until this thread calls
 * this again, so that its walks read them with no system call. A runtime calls it before it walks a
 * suspended fiber. The stack that the thread is running on needs none. A size of 0 withdraws the
 * promise. Only the top 1 GiB counts.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_declare_stack(const void *base, size_t size);

UNSPOOL_END_DECLS

#endif
