/* Frames as text. There is one format, which `unspool fix` reads back:
 *
 *     #00: parse_digit (/src/example.c:9) [inlined]     an inlined call, before its frame
 *     #00: main (/src/example.c:24)                     a function and a line
 *     #01: start_up (/lib/libc.so.6 +0x2724a)           a function alone
 *     #02: ???[tests/example +0x43a0]                   a raw frame
 *     #03: ???[0x7f3a52c01004] [frame pointer]          no module, and not found by CFI
 *     #04: run (/src/example.c:31) [guess]              it, or a frame inside it, is doubtful
 *     #05: handle (/src/app.py:12) [script]             a script frame
 *
 * An offset is the frame's lookup address in the file's own address space. Control characters and
 * invalid UTF-8 in names and paths are written as \xNN.
 *
 * Given no symbolizer, a call for the local space borrows one that the library keeps, so only the
 * first call reads the debug data. Signals wait while it names a frame, and a handler may jump out
 * of the call.
 *
 * A call that prints waits for room in its descriptor, even in one that is non-blocking. */
#ifndef UNSPOOL_PRINT_H
#define UNSPOOL_PRINT_H

#include "base.h"
#include "cursor.h"
#include "remote.h"
#include "space.h"
#include "symbol.h"

UNSPOOL_BEGIN_DECLS

/* No frame's line of text is longer than this, with its terminator. A name that would not fit ends
 * in "...". */
#define UNSPOOL_LINE_MAX 8192

/* How many frames of each thread are printed by default. */
#define UNSPOOL_PRINT_FRAMES 262144

/* Flags for writing frames. */
enum {
    /* Write raw frames, and read no symbols or debug data. Before them comes a line for each of
     * their modules, "module PATH (BuildId: HEX)", which `unspool fix` checks the files against. */
    UNSPOOL_PRINT_RAW = 1 << 0,
    /* Write a cycle of recursive calls once, with a line for its repeats. If over 512 frames are
     * left, leave out the middle ones. */
    UNSPOOL_PRINT_FOLD = 1 << 1,
    /* Also write the native frames that a runtime calls the plumbing of its script frames. */
    UNSPOOL_PRINT_PLUMBING = 1 << 2,
    /* Write JSON, with every frame and whole names. Only the calls for threads take this. */
    UNSPOOL_PRINT_JSON = 1 << 3,
    /* Do not shorten long names as unspool_shorten_name does. */
    UNSPOOL_PRINT_FULL_NAMES = 1 << 4
};

/* Receives one terminated line, with no newline. Returns 0 to go on, or a negative unspool_error to
 * stop. */
typedef int unspool_line_handler(void *data, const char *line);

/* Writes what follows the frame's number on one line into `buffer`, for one call in the chain at
 * `offset` in the file `module`. A NULL `location` gives a raw frame. With a NULL `module`,
 * `offset` is an address. The text is always terminated, unless `size` is 0. If it is too long the
 * function's name is shortened first, so that the place survives.
 *
 * Returns the length of what it wrote.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_format_location(char *buffer, size_t size, const char *module,
                                           uint64_t offset, const unspool_location *location);

/* Passes each line for `count` frames of `space` to `handler`, numbered from 0. A native frame
 * needs only its `lookup_address` and `method`, with zeros elsewhere. `symbolizer` must be for the
 * same space; if it is NULL, a default one is used. Frames that cannot be named come out raw.
 *
 * Returns 0, the handler's error, or another negative unspool_error.
 *
 * Async-signal-safe on the local address space, if the callbacks are. */
UNSPOOL_API int unspool_format_frames(unspool_space *space, unspool_symbolizer *symbolizer,
                                      const unspool_frame *frames, size_t count, unsigned flags,
                                      unspool_line_handler *handler, void *data);

/* Does what unspool_format_frames does, and sends each line to `descriptor` with its newline, in
 * one write if that takes it all.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Async-signal-safe on the local address space, if the symbolizer's callbacks are. */
UNSPOOL_API int unspool_print_frames(int descriptor, unspool_space *space,
                                     unspool_symbolizer *symbolizer, const unspool_frame *frames,
                                     size_t count, unsigned flags);

/* Prints this thread's stack to `descriptor`, from the function that calls this. A last line says
 * why the walk stopped, unless it reached the outermost frame. It calls no allocator, and takes up
 * to 20 KiB of stack, or 6 KiB with UNSPOOL_PRINT_RAW.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_print_stack(int descriptor, unsigned flags);

/* Gives the lines that unspool_print_stack would print. `*lines` becomes
 * an array that ends in NULL. The strings are in the same block, so one call of free releases all.
 *
 * Returns the number of lines, or a negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_stack_strings(unsigned flags, char ***lines);

/* Passes each line of every thread's stack to `handler`, as `unspool stack` shows them. In text,
 * threads that have the same stack share a heading. Each walk stops after `max_frames`, or with 0
 * after UNSPOOL_PRINT_FRAMES. `symbolizer` is as for unspool_format_frames.
 *
 * Returns 0, the handler's error, or another negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_format_threads(const unspool_threads *threads,
                                       unspool_symbolizer *symbolizer, unsigned flags,
                                       size_t max_frames, unspool_line_handler *handler,
                                       void *data);

/* Does what unspool_format_threads does, and sends each line to `descriptor`.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_print_threads(int descriptor, const unspool_threads *threads,
                                      unspool_symbolizer *symbolizer, unsigned flags);

/* Prints the stack of every thread of this process, for a watchdog or a handler of SIGQUIT. It does
 * what unspool_threads_open, unspool_print_threads and unspool_threads_close do with their
 * defaults.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_print_all_threads(int descriptor, unsigned flags);

UNSPOOL_END_DECLS

#endif
