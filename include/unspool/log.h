/* Reading an event log back, in one pass and in constant memory, and writing one event by event. */
#ifndef UNSPOOL_LOG_H
#define UNSPOOL_LOG_H

#include "base.h"
#include "trace.h"

UNSPOOL_BEGIN_DECLS

/* An open log. It serves one thread at a time. */
typedef struct unspool_log unspool_log;

/* The `capability` of an event that belongs to none. */
#define UNSPOOL_NO_CAPABILITY 0xffff

/* Flags of an UNSPOOL_EVENT_FRAME, as unspool_frame has them. A stack that has a doubtful frame is
 * not complete, however its walk ended. With UNSPOOL_METHOD_SCRIPT, a frame's module is an
 * UNSPOOL_EVENT_SCRIPT_FUNCTION and its offset is a line. */
enum {
    UNSPOOL_LOG_FRAME_DOUBTFUL = 1 << 0,
    UNSPOOL_LOG_FRAME_PLUMBING = 1 << 1
};

/* Offsets that make an UNSPOOL_EVENT_FRAME with no module a placeholder. */
#define UNSPOOL_FRAME_LEFT_OUT UINT64_MAX          /* The middle of a stack that is too deep. */
#define UNSPOOL_FRAME_NOT_SAMPLED (UINT64_MAX - 1) /* A thread that ended before any sample. */
#define UNSPOOL_FRAME_KERNEL (UINT64_MAX - 2)      /* The kernel, with no program to return to. */

/* One event. Blocks of events come in the order in which they were written, which is not that of
 * time: the frames and modules of a stack may come after the first event that uses it. */
typedef struct unspool_event {
    unspool_event_type type;
    uint32_t pid;
    uint32_t tid;
    uint16_t capability;
    uint64_t time;      /* Nanoseconds since the log began. */
    uint64_t values[8]; /* As unspool_event_type lists them, then zeros. */
    const char *text;   /* Any bytes, with no terminator. Good until the next event is read. */
    size_t text_size;
    uint64_t stack; /* The UNSPOOL_EVENT_FRAME that is innermost in its stack, or 0 for no stack. */
    int stop;       /* Why the walk of that stack ended, for unspool_stop_text. */
    uint64_t reserved[4];
} unspool_event;

/* How much of a log has been read, and in what state it was. */
typedef struct unspool_log_status {
    uint64_t position; /* Bytes read so far. */
    uint64_t skipped;  /* How many of them were in no whole block. */
    uint64_t dropped;  /* Events that the writers counted as lost. */
    bool ended;        /* The end marker was seen. A log that has none was cut short. */
    uint64_t reserved[4];
} unspool_log_status;

/* Opens the log in a file or a pipe, and reads its header.
 *
 * Returns 0 and sets `*log`, UNSPOOL_ERROR_BAD_DATA if it is no event log,
 * UNSPOOL_ERROR_UNSUPPORTED if it is another program's or in a later format, or another negative
 * unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_log_open(const char *path, unspool_log **log);

/* Opens the log in `size` bytes, which must outlive it.
 *
 * Returns as unspool_log_open does.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_log_open_memory(const void *bytes, size_t size, unspool_log **log);

/* Reads the next event, passing over types that this release does not know. A block that is cut
 * short or damaged gives no events: unspool_log_get_status tells of it.
 *
 * Returns 1 and fills `*event`, 0 if there are no more, or UNSPOOL_ERROR_IO.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_log_next(unspool_log *log, unspool_event *event);

/* Describes what has been read so far.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_log_get_status(const unspool_log *log, unspool_log_status *status);

/* Frees a log. Ignores NULL.
 *
 * Not async-signal-safe. */
UNSPOOL_API void unspool_log_close(unspool_log *log);

/* Writes the events of any process, as a profiler that samples from outside does. It serves one
 * thread at a time. A program that logs its own events uses trace.h and probe.h instead. */
typedef struct unspool_log_writer unspool_log_writer;

/* Starts a log in an empty file or a pipe, and writes its header. `epoch` is the value of
 * CLOCK_MONOTONIC in nanoseconds at the log's time 0. The descriptor stays the caller's. While it
 * has O_APPEND and an exclusive flock, other processes can use UNSPOOL_TRACE_JOIN on the file.
 *
 * Returns 0 and sets `*writer`, or a negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_log_writer_open(int descriptor, uint64_t epoch,
                                        unspool_log_writer **writer);

/* Adds an event, as unspool_log_next will give it back. Its text is cut at UNSPOOL_TRACE_TEXT_MAX
 * bytes. The frames and modules of its stack are events too, which the caller numbers.
 *
 * Returns 0, UNSPOOL_ERROR_INVALID_ARGUMENT if the type is unknown, or the negative unspool_error
 * of the first write that failed, after which nothing more is written.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_log_write(unspool_log_writer *writer, const unspool_event *event);

/* Writes out the events that are buffered.
 *
 * Returns 0, or the negative unspool_error of the first write that failed.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_log_writer_flush(unspool_log_writer *writer);

/* Ends the log and frees the writer. Ignores NULL.
 *
 * Returns as unspool_log_writer_flush does.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_log_writer_close(unspool_log_writer *writer);

UNSPOOL_END_DECLS

#endif
