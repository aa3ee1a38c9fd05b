/* The log's buffers, and the protocol by which threads and signal handlers fill them.
 * tests/model/log_writer.pml is a model of it.
 *
 * A buffer belongs to no thread. A writer claims one for a single event, and takes the next if that
 * one is busy, so it never waits, not even for the code that it interrupted. One word publishes how
 * much of a buffer is whole. Writing a buffer out takes a second claim, its gate, so that the log
 * can still be ended, with nothing lost, when a writer never comes back.
 *
 * A handler may jump out of a writer, which abandons its claim. So a thread has at most one claim
 * with its signals open, and takes any other with them blocked. The open one is taken back once the
 * frame that made it has been overwritten, or once its thread has died.
 *
 * A session is the life of one log in one process. All of this is async-signal-safe. */
#ifndef UNSPOOL_TRACE_LOG_WRITER_H
#define UNSPOOL_TRACE_LOG_WRITER_H

#include "trace/log/format.h"

enum {
    WRITER_BUFFERS = 128, /* So many writers can be under way at once. More drop their events. */
    /* Those that a claim with signals open may take. The rest can never be abandoned. */
    WRITER_OPEN_BUFFERS = 112,
    WRITER_SCRATCH_SIZE = 64 * 1024
};

/* One claim on a buffer. It must not be moved. */
struct writer {
    struct log_buffer *buffer;
    uint8_t *bytes;
    void *scratch;        /* WRITER_SCRATCH_SIZE bytes, which spare a signal handler's stack. */
    uint32_t length;      /* Of all that is in `bytes`, published or not. */
    uint32_t block;       /* Where the last block starts. */
    uint32_t limit;       /* What `length` may grow to: 0 until the last block is this thread's. */
    uint32_t session;     /* Never 0. */
    uint64_t time;        /* Of every event under this claim. */
    uint32_t holder;      /* As in the buffer's state. */
    uint64_t signal_mask; /* To restore, if the claim has blocked signals. */
    volatile uintptr_t token; /* If it has not. */
};

/* Claims a buffer. Returns false if no log is open, or if the event had to be dropped. */
bool writer_begin(struct writer *writer);

/* The slow half of writer_reserve. */
bool writer_make_room(struct writer *writer, size_t size);

/* Takes `size` bytes in one block. Returns them, or NULL after counting the event as dropped. */
static inline uint8_t *writer_reserve(struct writer *writer, size_t size)
{
    if (writer->length + size > writer->limit && !writer_make_room(writer, size))
        return NULL;
    uint8_t *at = writer->bytes + writer->length;
    writer->length += (uint32_t)size;
    return at;
}

/* Adds an event with `size` bytes of text. Returns where those go, or as writer_reserve does. */
static inline uint8_t *writer_add(struct writer *writer, unsigned type,
                                  const uint64_t values[EVENT_VALUES_MAX], size_t size)
{
    const struct event_layout *layout = format_layout(type);
    uint8_t *at = writer_reserve(writer, format_event_size(layout, size));
    return at ? format_put_event(at, type, writer->time, layout, values, size) : NULL;
}

/* Publishes what has been added, so that it reaches the log even if this writer gets no further. */
void writer_commit(struct writer *writer);

/* Publishes what has been added and gives the buffer back. */
void writer_release(struct writer *writer);

/* Does that, and then writes out the buffers if it is time to. */
void writer_end(struct writer *writer);

/* Tells whether the writer's log is still open. */
bool writer_is_current(const struct writer *writer);

/* Files this thread's later events under a capability, or UNSPOOL_NO_CAPABILITY. */
void writer_set_capability(uint16_t capability);

/* Gets the buffers ready for a session. Returns 0, UNSPOOL_ERROR_NO_MEMORY, or UNSPOOL_ERROR_BUSY
 * if a thread is still writing to the last log's file. */
int writers_prepare(void);

/* Begins a session, once the sink is open. */
void writers_open(void);

/* Forgets the parent's events and threads, in a child of fork. No session is open afterwards. */
void writers_after_fork(void);

/* Writes out the buffers. Returns as unspool_trace_flush does. */
int writers_flush(void);

/* Ends the session and writes out everything published. The caller blocks signals. Returns 0,
 * UNSPOOL_ERROR_IO, or UNSPOOL_ERROR_BUSY if a thread is stuck in a write to the file. */
int writers_close(void);

#endif
