/* Exception backtraces for a language runtime: where an exception was raised, and raised again.
 *
 * Each thread has a buffer. A raise fills it with the frames from the raise up to the handler, and
 * each re-raise adds those from there up to the next handler. It is off until
 * unspool_exception_enable, or UNSPOOL_BACKTRACE=1 in the environment, switches it on. */
#ifndef UNSPOOL_EXCEPTION_H
#define UNSPOOL_EXCEPTION_H

#include "base.h"
#include "cursor.h"
#include "symbol.h"

UNSPOOL_BEGIN_DECLS

#define UNSPOOL_EXCEPTION_FRAMES_MAX 512   /* Frames in a buffer. It keeps the earliest. */
#define UNSPOOL_EXCEPTION_THREADS_MAX 8192 /* Live threads that can have a buffer. */

/* Whether raises are recorded. Read it, but change it with unspool_exception_enable. */
UNSPOOL_API extern int unspool_exception_enabled;

/* Switches recording on or off for every thread. The first switch on reserves address space for
 * all the buffers, so that a raise allocates nothing.
 *
 * Returns 0, or UNSPOOL_ERROR_NO_MEMORY.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_exception_enable(bool enable);

/* Starts this thread's backtrace afresh, from the function that calls this. Call it just before
 * control leaves for the handler. `handler` is any address in the handler's stack frame, such as
 * that of its jmp_buf: that frame is the last one recorded. With NULL, the whole stack is. While
 * recording is off, a macro of the same name spares the call for the cost of one branch.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_exception_raise(const void *handler);

/* Does what unspool_exception_raise does, but adds to the backtrace.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_exception_reraise(const void *handler);

/* The empty asm keeps the call from becoming a jump, which would lose the frame that raises. */
#define UNSPOOL_IF_RECORDING_(call)                                                                \
    do {                                                                                           \
        if (__builtin_expect(__atomic_load_n(&unspool_exception_enabled, __ATOMIC_RELAXED), 0)) {  \
            call;                                                                                  \
            __asm__ __volatile__("");                                                              \
        }                                                                                          \
    } while (0)
#define unspool_exception_raise(handler) UNSPOOL_IF_RECORDING_(unspool_exception_raise(handler))
#define unspool_exception_reraise(handler) UNSPOOL_IF_RECORDING_(unspool_exception_reraise(handler))

/* Copies out this thread's backtrace. The first native frame of the raise, and of each re-raise,
 * has the method UNSPOOL_METHOD_START. No frame has an `sp`. Unless `stop` is NULL it receives 0 if
 * the backtrace is whole, or else UNSPOOL_ERROR_TRUNCATED or the error that ended a walk.
 *
 * Returns how many frames it stored.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_exception_get_frames(unspool_frame *frames, size_t capacity, int *stop);

/* Replaces this thread's backtrace with what unspool_exception_get_frames gave, so that an
 * exception can be kept for later or move to another thread. A `count` of 0 clears it.
 *
 * Returns 0, UNSPOOL_ERROR_UNSUPPORTED if recording was never on, or UNSPOOL_ERROR_LIMIT.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_exception_set_frames(const unspool_frame *frames, size_t count, int stop);

/* Prints this thread's backtrace to `descriptor`, with the format and flags of print.h. The frames
 * of the raise follow a line "raised at:", and those of each re-raise "raised again at:".
 *
 * Returns 0, or a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_exception_print(int descriptor, unsigned flags);

/* Gives the lines that unspool_exception_print would print. `*lines`
 * becomes an array that ends in NULL. One call of free releases it and its strings.
 *
 * Returns the number of lines, or a negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_exception_strings(unsigned flags, char ***lines);

/* A backtrace in the caller's memory, for a runtime that keeps one in each exception object. It may
 * be copied as bytes, and owns nothing. It needs no unspool_exception_enable. */
typedef struct unspool_exception_record unspool_exception_record;

/* Measures a record that holds up to `capacity` frames. It must be aligned as a uint64_t is.
 *
 * Returns its size in bytes, or SIZE_MAX if that would overflow.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_exception_record_size(size_t capacity);

/* Fills a record with up to `capacity` frames, script frames included, from the cursor's outward.
 * The cursor must be in this process.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_exception_record_fill(unspool_exception_record *record, size_t capacity,
                                               unspool_cursor *cursor);

/* Prints a record's frames as unspool_print_frames does, and why its walk stopped.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Async-signal-safe, if the symbolizer's callbacks are. */
UNSPOOL_API int unspool_exception_record_print(const unspool_exception_record *record,
                                               int descriptor, unspool_symbolizer *symbolizer,
                                               unsigned flags);

UNSPOOL_END_DECLS

#endif
