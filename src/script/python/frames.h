/* CPython's frames, and which native frame runs each of them.
 *
 * One native call of the interpreter's loop runs several Python frames: we call it an activation.
 * Each keeps a structure among its local variables that is linked into the thread's state, so its
 * address tells the native frame. That needs no symbol, and holds however the compiler has split or
 * inlined the loop. */
#ifndef UNSPOOL_SCRIPT_PYTHON_FRAMES_H
#define UNSPOOL_SCRIPT_PYTHON_FRAMES_H

#include "script/python/object.h"

enum {
    PYTHON_LINES_SIZE_LIMIT = 16 << 20
};

/* It is all zeros past the outermost one. */
struct python_activation {
    uint64_t marker; /* An address in its native frame. */
    uint64_t first;  /* Its innermost Python frame. */
    uint64_t count;
    uint64_t outer; /* The link to the next activation. */
};

/* `link` is a thread state's PYTHON_THREAD_FRAME, or an activation's `outer`. */
struct python_activation python_find_activation(struct python_target *target, uint64_t link);

/* Describes a frame. Returns false for one that a traceback would leave out, or on an error. */
bool python_describe_frame(struct python_target *target, uint64_t frame, struct text *function,
                           struct text *file, uint32_t *line);

#endif
