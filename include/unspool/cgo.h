/* The three callbacks of Go's runtime.SetCgoTraceback, version 0. With them, Go's panics, profiles
 * and runtime.Callers show the C frames of a cgo program, with lines and inlined calls:
 *
 *     runtime.SetCgoTraceback(0, C.unspool_cgo_traceback, C.unspool_cgo_context,
 *                             C.unspool_cgo_symbolize)
 *
 * Each takes the structure that Go's documentation of that function describes. */
#ifndef UNSPOOL_CGO_H
#define UNSPOOL_CGO_H

#include "base.h"

UNSPOOL_BEGIN_DECLS

/* Calls from C to Go that can be recorded at once. Near this many, some are not. */
#define UNSPOOL_CGO_CONTEXTS_MAX 8192

/* Stores the C frames from a signal's context, a recorded context or else its own caller, up to the
 * Go function that called them.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cgo_traceback(void *argument);

/* Records where C is calling Go, or forgets that. It walks no further than to the exported
 * function's stub, so a call into Go stays cheap.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cgo_context(void *argument);

/* Names a frame from unspool_cgo_traceback. Debug data that it has read is kept for the next call.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cgo_symbolize(void *argument);

UNSPOOL_END_DECLS

#endif
