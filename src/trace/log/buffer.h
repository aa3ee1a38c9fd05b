/* The buffers that writers share, and the usual way through them, inline for the probes' sake. */
#ifndef UNSPOOL_TRACE_LOG_BUFFER_H
#define UNSPOOL_TRACE_LOG_BUFFER_H

#include "base/compiler.h"
#include "trace/log/sink.h"
#include "trace/log/writer.h"

#include <stdatomic.h>

enum {
    BUFFER_CAPACITY = BLOCK_SIZE_MAX - FORMAT_SLACK,
    BUFFER_STRIDE = BLOCK_SIZE_MAX + WRITER_SCRATCH_SIZE
};

/* A buffer's state is three fields of one word. From the low end, they are the published length,
 * where the last block starts, and the holder: a thread's ID, HOLDER_MASKED, or 0 if it is free. */
enum {
    STATE_FIELD_BITS = 20,
    STATE_HOLDER_SHIFT = 2 * STATE_FIELD_BITS,
    HOLDER_MASKED = 1 << 23 /* A thread that has blocked its signals. Linux's IDs are lower. */
};

_Static_assert(BLOCK_SIZE_MAX < 1 << STATE_FIELD_BITS, "a length fits its field");

static ALWAYS_INLINE uint32_t state_length(uint64_t state)
{
    return (uint32_t)state & ((1U << STATE_FIELD_BITS) - 1);
}

static ALWAYS_INLINE uint32_t state_holder(uint64_t state)
{
    return (uint32_t)(state >> STATE_HOLDER_SHIFT);
}

/* A gate holds a session shifted left by one, or 0 if it lets nobody through. */
#define GATE_TAKEN 1U

struct log_buffer {
    /* A claim acquires, and so sees the bytes and members that the last holder's store released. */
    _Alignas(CACHE_LINE_SIZE) _Atomic uint64_t state;
    /* Whose events the buffer holds. Stored with release after the state, for rescue_buffer. */
    _Atomic uint32_t session;
    _Atomic uint32_t gate;
    uint64_t author; /* The thread and capability of the last block, or NO_AUTHOR. */
};

#define NO_AUTHOR UINT64_MAX

struct log_pool {
    /* The open session, or 0. Its store releases the sink and `memory` to writers. */
    _Atomic uint32_t session;
    uint32_t last_session;
    uint32_t forked_thread; /* In a child of fork, the ID that its thread had in the parent. */
    /* Never unmapped: a writer that has outlived its log may still hold a buffer. */
    uint8_t *memory;
    _Atomic uint64_t next_flush;
    _Alignas(CACHE_LINE_SIZE) _Atomic uint64_t dropped;
    struct log_buffer buffers[WRITER_BUFFERS];
};

/* A handler that changes one of these leaves a value that is as good. Static TLS is scarce, so the
 * struct has no padding, and its one variable is aligned instead. */
struct __attribute__((packed)) log_thread {
    /* The token of its one claim with signals open, or NULL. That claim may have been abandoned. */
    const volatile uintptr_t *token;
    uint32_t tid;            /* 0 until it is first needed. */
    uint16_t not_capability; /* Inverted, so that a new thread has none. */
    uint8_t favourite;       /* The buffer that it last got. */
};

extern struct log_pool log_pool __attribute__((visibility("hidden")));
extern _Alignas(uintptr_t) THREAD_LOCAL struct log_thread log_thread
    __attribute__((visibility("hidden")));

static inline uint64_t thread_as_author(void)
{
    return (uint64_t)log_thread.tid << 16 | (uint16_t)~log_thread.not_capability;
}

/* A token is a word in the writer's stack frame that holds its own address, inverted. Once it holds
 * anything else, that frame is gone. The fences order these against this thread's handlers. */
static ALWAYS_INLINE void token_plant(volatile uintptr_t *token)
{
    *token = ~(uintptr_t)token;
    atomic_signal_fence(memory_order_seq_cst);
    log_thread.token = token;
    atomic_signal_fence(memory_order_seq_cst);
}

static ALWAYS_INLINE void token_withdraw(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    log_thread.token = NULL;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Sets `*state` to what the buffer had published. Returns false if another writer has it. */
static ALWAYS_INLINE bool buffer_claim(struct log_buffer *buffer, uint32_t holder, uint64_t *state)
{
    *state = atomic_load_explicit(&buffer->state, memory_order_relaxed);
    return state_holder(*state) == 0 &&
           atomic_compare_exchange_strong_explicit(&buffer->state, state,
                                                   *state | (uint64_t)holder << STATE_HOLDER_SHIFT,
                                                   memory_order_acquire, memory_order_relaxed);
}

static ALWAYS_INLINE void buffer_release(struct log_buffer *buffer, uint64_t state)
{
    atomic_store_explicit(&buffer->state, state, memory_order_release);
}

/* Writes out every buffer that is free, unless another writer has just begun to. */
void buffers_flush_on_time(uint64_t time);

static ALWAYS_INLINE void buffers_flush_if_due(uint64_t time)
{
    if (UNLIKELY(time >= atomic_load_explicit(&log_pool.next_flush, memory_order_relaxed)))
        buffers_flush_on_time(time);
}

/* A claim for one event that goes straight on in this thread's block. */
struct quick_claim {
    struct log_buffer *buffer;
    uint64_t state; /* With the event. */
    uint64_t time;
    volatile uintptr_t token;
};

/* Does what writer_begin and writer_reserve do in the usual case. Returns where the event's `size`
 * bytes go, or NULL, having changed nothing, if it takes those two. */
static ALWAYS_INLINE uint8_t *quick_begin(struct quick_claim *claim, size_t size)
{
    size_t index = log_thread.favourite;
    struct log_buffer *buffer = &log_pool.buffers[index];
    uint64_t state;
    if (UNLIKELY(log_thread.token || !log_thread.tid)) {
        claim->token = 0; /* An abandoned claim may have lain at this very place. */
        return NULL;
    }
    token_plant(&claim->token);
    if (UNLIKELY(!buffer_claim(buffer, log_thread.tid, &state))) {
        token_withdraw();
        return NULL;
    }
    uint32_t session = atomic_load_explicit(&log_pool.session, memory_order_acquire);
    if (UNLIKELY(
            !session || atomic_load_explicit(&buffer->session, memory_order_relaxed) != session ||
            buffer->author != thread_as_author() || state_length(state) + size > BUFFER_CAPACITY)) {
        buffer_release(buffer, state);
        token_withdraw();
        return NULL;
    }
    claim->buffer = buffer;
    claim->state = state + size;
    claim->time = sink_time();
    return log_pool.memory + index * BUFFER_STRIDE + state_length(state);
}

static ALWAYS_INLINE void quick_end(const struct quick_claim *claim)
{
    buffer_release(claim->buffer, claim->state);
    token_withdraw();
    buffers_flush_if_due(claim->time);
}

#endif
