/* Grace periods by counting readers. */
#include "os/sync/grace_period.h"

#include "base/hash.h"

enum {
    STACK_SPACING_BITS = 16
};

atomic_uint *grace_period_enter(struct grace_period *grace)
{
    /* Each thread has its own stack, which makes a thread ID that costs no TLS. */
    uintptr_t stack = (uintptr_t)__builtin_frame_address(0) >> STACK_SPACING_BITS;
    unsigned phase = atomic_load_explicit(&grace->phase, memory_order_relaxed);
    atomic_uint *pin = &grace->stripes[hash_word(0, stack) % GRACE_STRIPES].readers[phase];
    /* Seq_cst: either grace_period_wait sees this count, or the reader sees the pointer
     * unpublished. */
    atomic_fetch_add(pin, 1);
    return pin;
}

void grace_period_leave(atomic_uint *pin)
{
    /* The count is 0 if a signal handler forked while this reader was inside. Release: pairs with
     * the load in wait_for_zero, so that our reads come before the writer's free. */
    unsigned count = atomic_load_explicit(pin, memory_order_relaxed);
    while (count > 0 && !atomic_compare_exchange_weak_explicit(
                            pin, &count, count - 1, memory_order_release, memory_order_relaxed))
        continue;
}
