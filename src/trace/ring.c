/* Gives each thread a ring, from a pool that takes back those of dead threads with no destructor.
 */
#include "trace/ring.h"

#include "base/compiler.h"
#include "base/number.h"
#include "os/sync/thread_slots.h"
#include "os/system.h"

#include <stdatomic.h>
#include <stdlib.h>

size_t unspool_ring_length_;
THREAD_LOCAL struct unspool_ring_ *unspool_ring_current_;

static _Atomic size_t shown_length; /* The last length that was not 0. */

/* A slot holds only a pointer, so that address space too is taken a ring at a time. */
static struct thread_slots rings = {.capacity = UNSPOOL_RING_THREADS_MAX,
                                    .slot_size = sizeof(void *)};

/* Where the notes of threads that got no ring go, by the reason. They are never shown. */
static struct unspool_ring_ past_limit, without_memory;

static struct unspool_ring_ *claim_ring(void)
{
    if (!thread_slots_reserve(&rings))
        return &without_memory;
    _Atomic(struct unspool_ring_ *) *slot = thread_slots_claim(&rings);
    if (!slot)
        return &past_limit;
    if (!atomic_load(slot))
        atomic_store(slot, pages_map(sizeof(struct unspool_ring_)));
    return atomic_load(slot) ? atomic_load(slot) : &without_memory;
}

void unspool_ring_attach_(uint64_t entry)
{
    /* Until this thread has its ring, a handler that interrupts must not look for a second. */
    unspool_ring_current_ = &without_memory;
    atomic_signal_fence(memory_order_seq_cst);
    struct unspool_ring_ *ring = claim_ring();
    __atomic_store_n(&ring->entries[0], entry, __ATOMIC_RELAXED);
    __atomic_store_n(&ring->entries[UNSPOOL_RING_CALLS_MAX - 1], 0, __ATOMIC_RELAXED);
    __atomic_store_n(&ring->count, 1, __ATOMIC_RELAXED);
    atomic_signal_fence(memory_order_seq_cst);
    unspool_ring_current_ = ring;
}

int unspool_ring_enable(size_t count)
{
    if (count > UNSPOOL_RING_CALLS_MAX)
        return UNSPOOL_ERROR_LIMIT;
    if (count > 0)
        atomic_store_explicit(&shown_length, count, memory_order_relaxed);
    __atomic_store_n(&unspool_ring_length_, count, __ATOMIC_RELAXED);
    return 0;
}

struct ring_view ring_view_take(void)
{
    const struct unspool_ring_ *ring = unspool_ring_current_;
    if (!ring)
        return (struct ring_view){0};
    if (ring == &past_limit || ring == &without_memory)
        return (struct ring_view){.error = ring == &past_limit ? UNSPOOL_ERROR_LIMIT
                                                               : UNSPOOL_ERROR_NO_MEMORY};
    size_t length = atomic_load_explicit(&shown_length, memory_order_relaxed);
    /* On a 32-bit host the count wraps, and then only the last entry tells that the ring is full.
     */
    bool is_full = ring->entries[UNSPOOL_RING_CALLS_MAX - 1] != 0;
    return (struct ring_view){ring, ring->count, is_full ? length : min_size(ring->count, length),
                              0};
}

unspool_call ring_view_call(const struct ring_view *view, size_t age)
{
    uint64_t entry = view->ring->entries[(view->end - 1 - age) % UNSPOOL_RING_CALLS_MAX];
    if (entry & UNSPOOL_RING_LABEL_)
        return (unspool_call){.label = pointer_to(entry & ~UNSPOOL_RING_LABEL_)};
    return (unspool_call){.function = pointer_to(entry)};
}

size_t unspool_ring_calls(unspool_call *calls, size_t capacity)
{
    struct ring_view view = ring_view_take();
    size_t count = min_size(view.count, capacity);
    for (size_t age = 0; age < count; age++)
        calls[age] = ring_view_call(&view, age);
    return count;
}

__attribute__((constructor(101))) static void enable_from_environment(void)
{
    const char *text = secure_getenv("UNSPOOL_RING");
    size_t count = 0;
    for (; text && *text >= '0' && *text <= '9'; text++)
        count = min_size(count * 10 + (size_t)(*text - '0'), UNSPOOL_RING_CALLS_MAX);
    if (text && !*text)
        unspool_ring_enable(count);
}
