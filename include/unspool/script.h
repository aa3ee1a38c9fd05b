/* Script frames: an interpreter's own calls, in order among the native frames.
 *
 * A runtime registers a callback for its dispatch function. Whenever a walk that describes frames
 * meets that function, the callback adds the calls that this activation of it is running. They then
 * appear in printed stacks, crash reports, exception backtraces and the event log. Cursors, and the
 * walks that give only addresses, never run it. */
#ifndef UNSPOOL_SCRIPT_H
#define UNSPOOL_SCRIPT_H

#include "base.h"
#include "cursor.h"
#include "space.h"
#include "symbol.h"

UNSPOOL_BEGIN_DECLS

#define UNSPOOL_SCRIPT_RUNTIMES_MAX 8     /* Runtimes registered in one space at once. */
#define UNSPOOL_SCRIPT_RANGES_MAX 8       /* Ranges of one runtime. */
#define UNSPOOL_SCRIPT_STATE_WORDS 8      /* Words of a runtime's state in a walk. */
#define UNSPOOL_SCRIPT_NAME_MAX 2048      /* Bytes of a function's or file's name. More is cut. */
#define UNSPOOL_SCRIPT_FRAMES_MAX 1048576 /* Script frames in one walk. */

/* What a runtime's callback knows of the walk that calls it. */
typedef struct unspool_script_walk {
    int tid; /* The thread whose stack this is, or 0 if the walker did not say. */
    /* UNSPOOL_SCRIPT_STATE_WORDS words that are this runtime's until the walk ends. They start as
     * zeros. A walk may end at any frame with no notice, so they must own nothing. */
    uint64_t *state;
    uint64_t reserved[2];
} unspool_script_walk;

/* What a runtime's `expand` may return besides 0. */
enum {
    /* The native frame is only the interpreter's plumbing, which text leaves out by default. */
    UNSPOOL_SCRIPT_PLUMBING = 1
};

/* What a runtime knows of a thread. Each string is terminated, and is "" if there is nothing. */
typedef struct unspool_script_thread {
    char name[128];  /* The thread's name in the script language. */
    char status[64]; /* Such as "holds the GIL". */
    char note[256];  /* Why script frames are missing. One that threads share is printed once. */
    uint64_t reserved[4];
} unspool_script_thread;

/* Code whose frames a runtime wants to see. With an `end` of 0 it is the whole function that holds
 * `start`, as the unwind tables bound it. */
typedef struct unspool_script_range {
    uint64_t start;
    uint64_t end;
} unspool_script_range;

/* Zero is the default for every member. In the local space the callbacks must be async-signal-safe,
 * and a crash report or a watchdog may run them for the stack of another thread. */
typedef struct unspool_script_runtime {
    size_t size;
    const char *language; /* Such as "lua". Its first 15 bytes are copied. */
    const unspool_script_range *ranges;
    size_t range_count;
    /* Runs for each native frame in the ranges, innermost first. It calls unspool_script_add or
     * unspool_script_add_token for each call that the frame runs, innermost first, and returns 0 or
     * UNSPOOL_SCRIPT_PLUMBING. */
    int (*expand)(void *data, const unspool_cursor *cursor, unspool_script_walk *walk);
    /* Names a token, by one call of unspool_script_add, when its frame is printed or logged. */
    void (*name_token)(void *data, uint64_t token, unspool_script_walk *walk);
    /* Fills in what it knows of a thread whose stack has been walked. `thread` starts empty. */
    void (*describe_thread)(void *data, int tid, unspool_script_thread *thread);
    void *data; /* Passed to the three callbacks. */
} unspool_script_runtime;

/* Receives one frame of a walk. Returns 0 to go on, or anything else to end the walk. */
typedef int unspool_frame_handler(void *data, const unspool_frame *frame);

/* Registers a copy of `*runtime` and its ranges in any address space. Where the ranges of two
 * runtimes overlap, both are asked.
 *
 * Returns a positive handle, UNSPOOL_ERROR_NO_UNWIND_DATA if the end of a function is unknown,
 * UNSPOOL_ERROR_LIMIT, or another negative unspool_error.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_script_register(unspool_space *space,
                                        const unspool_script_runtime *runtime);

/* Ends a registration. It does not wait: a callback that another thread is about to run, or is
 * running, goes on. Frames that were given names keep them, and tokens lose theirs.
 *
 * Returns 0, or UNSPOOL_ERROR_NOT_FOUND.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_script_unregister(unspool_space *space, int handle);

/* Adds a script frame, from a runtime's callback. `function` and `file` may be NULL, and `line` 0.
 * The space keeps one copy of each distinct pair of strings, so they need not outlive the call.
 *
 * Returns 0, or another value if the walk wants no more, so that the callback should return.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_script_add(unspool_script_walk *walk, const char *function,
                                   const char *file, uint32_t line);

/* Adds a script frame that the runtime's `name_token` will name if anyone asks. This copies
 * nothing, so it suits raises, most of which are never printed.
 *
 * Returns as unspool_script_add does.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_script_add_token(unspool_script_walk *walk, uint64_t token);

/* Passes every frame from the cursor's outward to `handler`. Script frames come just before the
 * native frame that runs them. `tid` is for the runtimes' callbacks, and may be 0.
 *
 * Returns 0 at the outermost frame, the value with which `handler` ended the walk, or the negative
 * unspool_error that did.
 *
 * Async-signal-safe on the local address space, if `handler` is. */
UNSPOOL_API int unspool_walk(unspool_cursor *cursor, int tid, unspool_frame_handler *handler,
                             void *data);

/* Stores the frames that unspool_walk gives, and sets `stop` as unspool_backtrace does.
 *
 * Returns how many frames it stored.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API size_t unspool_script_backtrace(unspool_cursor *cursor, int tid, unspool_frame *frames,
                                            size_t capacity, int *stop);

/* Gives the function, file and line of a script frame of `space`, and its language unless
 * `language` is NULL. The strings last as long as the space. What is unknown is NULL or 0.
 *
 * Returns 0, or UNSPOOL_ERROR_NOT_FOUND if the frame is native or has no name.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_script_location(unspool_space *space, const unspool_frame *frame,
                                        unspool_location *location, const char **language);

/* Asks the space's runtimes about a thread whose stack has been walked.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API void unspool_script_describe_thread(unspool_space *space, int tid,
                                                unspool_script_thread *thread);

UNSPOOL_END_DECLS

#endif
