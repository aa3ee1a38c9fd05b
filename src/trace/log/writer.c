/* Claims, fills and writes out the log's buffers. */
#include "trace/log/writer.h"

#include "os/sync/lease.h"
#include "os/system.h"
#include "trace/log/buffer.h"

#include <errno.h>

enum {
    FLUSH_PERIOD = 1000000000, /* Nanoseconds after which an event writes out all the buffers. */
    FLUSH_YIELDS = 16,         /* How often a flush steps aside for a writer, at most. */
    CLOSE_PAUSE = 1000000,     /* Nanoseconds between looks at a gate that is taken. */
    CLOSE_PAUSES_MAX = 5000
};

struct log_pool log_pool;
_Alignas(uintptr_t) THREAD_LOCAL struct log_thread log_thread;

static uint64_t state_of(const struct writer *writer)
{
    return (uint64_t)writer->block << STATE_FIELD_BITS | writer->length;
}

static void writer_load(struct writer *writer, size_t index, uint64_t state, uint32_t session)
{
    writer->buffer = &log_pool.buffers[index];
    writer->bytes = log_pool.memory + index * BUFFER_STRIDE;
    writer->scratch = writer->bytes + BLOCK_SIZE_MAX;
    writer->length = state_length(state);
    writer->block = state_length(state >> STATE_FIELD_BITS);
    writer->limit = 0;
    writer->session = session;
}

static uint32_t thread_id(void)
{
    if (LIKELY(log_thread.tid))
        return log_thread.tid;
    uint32_t tid = (uint32_t)system_thread_id();
    /* A child of vfork shares this variable with a thread that outlives it. */
    if ((uint32_t)system_process_id() == sink_process())
        log_thread.tid = tid;
    return tid;
}

void writer_set_capability(uint16_t capability)
{
    log_thread.not_capability = (uint16_t)~capability;
}

static void count_dropped(uint64_t count)
{
    atomic_fetch_add_explicit(&log_pool.dropped, count, memory_order_relaxed);
}

bool writer_is_current(const struct writer *writer)
{
    return atomic_load(&log_pool.session) == writer->session;
}

void writer_commit(struct writer *writer)
{
    uint64_t holder = (uint64_t)writer->holder << STATE_HOLDER_SHIFT;
    atomic_store_explicit(&writer->buffer->state, state_of(writer) | holder, memory_order_release);
}

/* Ends what guarded a claim against a handler that jumps out: blocked signals, or the token. */
static void writer_unguard(const struct writer *writer)
{
    if (UNLIKELY(writer->holder == HOLDER_MASKED))
        system_restore_signals(writer->signal_mask);
    else
        token_withdraw();
}

void writer_release(struct writer *writer)
{
    buffer_release(writer->buffer, state_of(writer));
    writer_unguard(writer);
}

static void writer_empty(struct writer *writer)
{
    writer->length = writer->block = writer->limit = 0;
    writer->buffer->author = NO_AUTHOR;
    writer_commit(writer);
}

/* Returns 0, UNSPOOL_ERROR_BUSY, or UNSPOOL_ERROR_NOT_FOUND if no log is open. */
static int writer_claim(struct writer *writer, size_t index)
{
    struct log_buffer *buffer = &log_pool.buffers[index];
    uint64_t state;
    if (!buffer_claim(buffer, writer->holder, &state))
        return UNSPOOL_ERROR_BUSY;
    /* Read after the claim, or a writer with an old session could empty a newer one's buffer. */
    uint32_t session = atomic_load_explicit(&log_pool.session, memory_order_acquire);
    if (UNLIKELY(!session)) {
        buffer_release(buffer, state);
        return UNSPOOL_ERROR_NOT_FOUND;
    }
    writer_load(writer, index, state, session);
    if (UNLIKELY(atomic_load_explicit(&buffer->session, memory_order_relaxed) != session)) {
        writer_empty(writer);
        atomic_store_explicit(&buffer->session, session, memory_order_release);
    }
    writer->time = sink_time();
    return 0;
}

/* Frees a buffer whose holder, as in `state`, will never come back. The caller blocks signals. */
static void buffer_take_back(struct log_buffer *buffer, uint64_t state)
{
    uint64_t published = state & ((UINT64_C(1) << STATE_HOLDER_SHIFT) - 1);
    uint64_t taken = published | (uint64_t)HOLDER_MASKED << STATE_HOLDER_SHIFT;
    if (!atomic_compare_exchange_strong(&buffer->state, &state, taken))
        return;
    buffer->author = NO_AUTHOR; /* The holder may have begun a block that it did not publish. */
    if (atomic_load(&buffer->session) == atomic_load(&log_pool.session))
        count_dropped(1);
    buffer_release(buffer, published);
}

/* Frees this thread's open claim, if it is proved abandoned. The caller blocks signals. */
static void settle_own_claim(void)
{
    const uintptr_t token = (uintptr_t)log_thread.token;
    if (!token || !lease_token_is_gone(token, ~token))
        return;
    for (size_t index = 0; log_thread.tid && index < WRITER_OPEN_BUFFERS; index++) {
        uint64_t state = atomic_load(&log_pool.buffers[index].state);
        if (state_holder(state) == log_thread.tid)
            buffer_take_back(&log_pool.buffers[index], state);
    }
    token_withdraw();
}

static bool holder_has_died(uint32_t holder)
{
    return holder != 0 && holder != HOLDER_MASKED && holder != log_pool.forked_thread &&
           system_call(SYS_tgkill, sink_process(), holder, 0) == -ESRCH;
}

/* Tries the first `count` buffers. Returns as writer_claim does. */
static ALWAYS_INLINE int writer_claim_any(struct writer *writer, size_t count)
{
    /* Threads part only when they meet, so memory in use follows the number that write at once. */
    size_t index = log_thread.favourite;
    for (size_t i = 0; i < count; i++, index = (index + 1) % count) {
        int error = writer_claim(writer, index);
        if (UNLIKELY(error == UNSPOOL_ERROR_BUSY))
            continue;
        if (index < WRITER_OPEN_BUFFERS)
            log_thread.favourite = (uint8_t)index;
        if (LIKELY(!error && writer->buffer->author == thread_as_author()))
            writer->limit = BUFFER_CAPACITY;
        return error;
    }
    return UNSPOOL_ERROR_BUSY;
}

static NOINLINE bool writer_begin_masked(struct writer *writer)
{
    writer->holder = HOLDER_MASKED;
    writer->signal_mask = system_block_signals();
    writer->token = 0; /* An abandoned claim may have lain at this very place. */
    settle_own_claim();
    int error = writer_claim_any(writer, WRITER_BUFFERS);
    if (error == UNSPOOL_ERROR_BUSY)
        count_dropped(1);
    if (error)
        writer_unguard(writer);
    return !error;
}

bool writer_begin(struct writer *writer)
{
    writer->holder = thread_id();
    if (UNLIKELY(log_thread.token || !log_thread.tid))
        return writer_begin_masked(writer);
    token_plant(&writer->token);
    int error = writer_claim_any(writer, WRITER_OPEN_BUFFERS);
    if (LIKELY(!error))
        return true;
    token_withdraw();
    return error == UNSPOOL_ERROR_BUSY && writer_begin_masked(writer);
}

/* Builds a block that holds only a count of dropped events. Returns its size. */
static size_t put_dropped_block(uint8_t *block, uint64_t count, uint64_t time)
{
    const uint64_t values[EVENT_VALUES_MAX] = {count};
    uint8_t *at =
        format_open_block(block, time, UNSPOOL_NO_CAPABILITY, sink_process(), thread_id());
    at = format_put_event(at, UNSPOOL_EVENT_DROPPED, time, format_layout(UNSPOOL_EVENT_DROPPED),
                          values, 0);
    format_close_block(block, (size_t)(at - block), time);
    return (size_t)(at - block);
}

/* Appends the writer's blocks and the count of dropped events to the file. It only reads the
 * buffer, and not the end of the last marker, which a holder that is being rescued may change. */
static int write_out(const struct writer *writer)
{
    enum {
        CAPABILITY_OFFSET = BLOCK_MARKER_SIZE - 2
    };
    uint8_t marker[BLOCK_MARKER_SIZE];
    uint8_t tail[BLOCK_HEAD_SIZE + EVENT_HEAD_SIZE + sizeof(uint64_t) + FORMAT_SLACK];
    struct iovec pieces[4];
    int count = 0;
    uint64_t now = sink_time();
    if (writer->length > 0) {
        uint8_t *block = writer->bytes + writer->block;
        size_t size = writer->length - writer->block;
        memcpy(marker, block, EVENT_HEAD_SIZE);
        format_close_block(marker, size, now);
        pieces[count++] = (struct iovec){writer->bytes, writer->block};
        pieces[count++] = (struct iovec){marker, CAPABILITY_OFFSET};
        pieces[count++] = (struct iovec){block + CAPABILITY_OFFSET, size - CAPABILITY_OFFSET};
    }
    uint64_t dropped = atomic_exchange_explicit(&log_pool.dropped, 0, memory_order_relaxed);
    if (dropped > 0)
        pieces[count++] = (struct iovec){tail, put_dropped_block(tail, dropped, now)};
    int error = count > 0 ? sink_append(pieces, count) : 0;
    if (error == UNSPOOL_ERROR_BUSY)
        count_dropped(dropped);
    return error;
}

/* Writes out and empties a claimed buffer. With signals blocked, no handler on this thread can find
 * the gate taken, or leave by longjmp between the write and the emptying. */
static int writer_drain(struct writer *writer)
{
    int error = UNSPOOL_ERROR_NOT_FOUND;
    uint32_t open = writer->session << 1;
    uint64_t mask = system_block_signals();
    if (atomic_compare_exchange_strong(&writer->buffer->gate, &open, open | GATE_TAKEN)) {
        error = write_out(writer);
        if (error != UNSPOOL_ERROR_BUSY)
            writer_empty(writer);
        /* Pairs with close_gate. */
        atomic_store_explicit(&writer->buffer->gate, open, memory_order_release);
    }
    system_restore_signals(mask);
    return error;
}

static void writer_open_block(struct writer *writer)
{
    uint32_t tid = thread_id();
    uint64_t author = thread_as_author();
    if (writer->length > 0)
        format_close_block(writer->bytes + writer->block, writer->length - writer->block,
                           writer->time);
    writer->block = writer->length;
    format_open_block(writer->bytes + writer->block, writer->time, (uint16_t)author, sink_process(),
                      tid);
    writer->length += BLOCK_HEAD_SIZE;
    writer->limit = BUFFER_CAPACITY;
    writer->buffer->author = author;
}

bool writer_make_room(struct writer *writer, size_t size)
{
    if (writer->length + BLOCK_HEAD_SIZE + size > BUFFER_CAPACITY && writer_drain(writer) != 0) {
        if (writer_is_current(writer))
            count_dropped(1);
        return false;
    }
    writer_open_block(writer);
    return true;
}

/* Returns as unspool_trace_flush does. */
static int flush_buffer(size_t index)
{
    struct log_buffer *buffer = &log_pool.buffers[index];
    uint64_t state = atomic_load(&buffer->state);
    bool is_orphaned = holder_has_died(state_holder(state));
    if (!is_orphaned && (state_length(state) == 0 ||
                         atomic_load(&buffer->session) != atomic_load(&log_pool.session)))
        return 0;
    struct writer writer = {.holder = HOLDER_MASKED, .signal_mask = system_block_signals()};
    if (is_orphaned)
        buffer_take_back(buffer, state);
    settle_own_claim();
    int error = writer_claim(&writer, index);
    if (!error) {
        error = writer_drain(&writer);
        buffer_release(buffer, state_of(&writer));
    }
    writer_unguard(&writer);
    return error;
}

static NOINLINE int flush_buffers(unsigned yields)
{
    int result = 0;
    for (size_t index = 0; index < WRITER_BUFFERS; index++) {
        int error = flush_buffer(index);
        for (; error == UNSPOOL_ERROR_BUSY && yields > 0; yields--) {
            system_call(SYS_sched_yield);
            error = flush_buffer(index);
        }
        if (error && result != UNSPOOL_ERROR_IO)
            result = error;
    }
    return result;
}

int writers_flush(void)
{
    return atomic_load(&log_pool.session) ? flush_buffers(FLUSH_YIELDS) : UNSPOOL_ERROR_NOT_FOUND;
}

void buffers_flush_on_time(uint64_t time)
{
    uint64_t due = atomic_load(&log_pool.next_flush);
    if (time >= due &&
        atomic_compare_exchange_strong(&log_pool.next_flush, &due, time + FLUSH_PERIOD))
        flush_buffers(0);
}

void writer_end(struct writer *writer)
{
    writer_release(writer);
    buffers_flush_if_due(writer->time);
}

/* Returns false if the buffer is being written out. */
static bool close_gate(struct log_buffer *buffer)
{
    uint32_t open = atomic_load(&buffer->gate) & ~GATE_TAKEN;
    return atomic_compare_exchange_strong(&buffer->gate, &open, 0);
}

int writers_prepare(void)
{
    for (size_t index = 0; index < WRITER_BUFFERS; index++) {
        if (!close_gate(&log_pool.buffers[index]))
            return UNSPOOL_ERROR_BUSY;
    }
    if (!log_pool.memory)
        log_pool.memory = pages_map((size_t)WRITER_BUFFERS * BUFFER_STRIDE);
    return log_pool.memory ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

void writers_open(void)
{
    uint32_t session = ++log_pool.last_session;
    for (size_t index = 0; index < WRITER_BUFFERS; index++)
        atomic_store(&log_pool.buffers[index].gate, session << 1);
    atomic_store(&log_pool.dropped, 0);
    atomic_store(&log_pool.next_flush, sink_time() + FLUSH_PERIOD);
    atomic_store(&log_pool.session, session);
}

void writers_after_fork(void)
{
    /* A flush will free the buffers of the threads that are gone. This thread's stays claimed: its
     * holder may be the code that a forking handler interrupted. */
    for (size_t index = 0; index < WRITER_BUFFERS; index++)
        atomic_store(&log_pool.buffers[index].gate, 0);
    atomic_store(&log_pool.session, 0);
    log_pool.forked_thread = log_thread.tid;
    log_thread.tid = 0;
}

/* Writes out what a buffer has published, whether or not it is claimed. With its gate closed, a
 * holder can only add to it. */
static int rescue_buffer(size_t index, uint32_t session)
{
    struct log_buffer *buffer = &log_pool.buffers[index];
    if (atomic_load(&buffer->session) != session)
        return 0;
    uint64_t state = atomic_load(&buffer->state);
    if (state_holder(state))
        count_dropped(1);
    struct writer view;
    writer_load(&view, index, state, session);
    return write_out(&view);
}

int writers_close(void)
{
    uint32_t session = atomic_exchange(&log_pool.session, 0);
    unsigned pauses = 0;
    int result = 0;
    bool stuck = false;
    for (size_t index = 0; index < WRITER_BUFFERS; index++) {
        bool closed;
        while (!(closed = close_gate(&log_pool.buffers[index])) && pauses++ < CLOSE_PAUSES_MAX)
            sleep_briefly(CLOSE_PAUSE);
        if (!closed)
            stuck = true;
        else if (rescue_buffer(index, session) != 0)
            result = UNSPOOL_ERROR_IO;
    }
    if (stuck)
        return UNSPOOL_ERROR_BUSY;
    if (write_out(&(struct writer){0}) != 0)
        result = UNSPOOL_ERROR_IO;
    pages_discard(log_pool.memory, (size_t)WRITER_BUFFERS * BUFFER_STRIDE);
    return result;
}
