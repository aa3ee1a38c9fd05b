/* Reading an event log back, in one pass and in constant memory. */
#ifndef UNSPOOL_LOG_H
#define UNSPOOL_LOG_H

#include "base.h"
#include "trace.h"

UNSPOOL_BEGIN_DECLS

/* An open log. It serves one thread at a time. */
typedef struct unspool_log unspool_log;

/* The `capability` of an event that belongs to none. */
#define UNSPOOL_NO_CAPABILITY 0xffff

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

UNSPOOL_END_DECLS

#endif
