/* CPython's frames among the native ones, with no help from the program. */
#ifndef UNSPOOL_PYTHON_H
#define UNSPOOL_PYTHON_H

#include "base.h"
#include "space.h"

UNSPOOL_BEGIN_DECLS

/* A reader of the CPython interpreter in an address space. It serves one walk at a time, and
 * another that comes meanwhile gets no Python frames. */
typedef struct unspool_python unspool_python;

/* Registers a runtime, as unspool_script_register does, that gives the Python frames of a space,
 * the names of its threads and the holder of the GIL. It knows CPython 3.11 to 3.15, and notes any
 * other. It reads nothing until a walk reaches the interpreter, so it suits any program.
 *
 * It lists the threads once, so it describes one moment. For a live process, open it before
 * unspool_threads_open, which then copies what it needs.
 *
 * Returns 0 and sets `*python`, or a negative unspool_error.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_python_open(unspool_space *space, unspool_python **python);

/* Tells the reader that the process has run, so that the next walk lists the threads again.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_python_refresh(unspool_python *python);

/* Ends the registration and frees the reader, which no walk may be using. Ignores NULL.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_python_close(unspool_python *python);

UNSPOOL_END_DECLS

#endif
