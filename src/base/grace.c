/* Grace periods by counting readers. */
#include "base/grace.h"

#include "base/hash.h"
#include "base/system.h"

enum {
    YIELDS_BEFORE_SLEEP = 16,
    SLEEP_NANOSECONDS = 50000,
    STACK_SPACING_BITS = 16
};

atomic_uint *grace_enter(struct grace *grace)
{
    /* Each thread has its own stack, which makes a thread ID that costs no TLS. */
    uintptr_t stack = (uintptr_t)__builtin_frame_address(0) >> STACK_SPACING_BITS;
    unsigned phase = atomic_load_explicit(&grace->phase, memory_order_relaxed);
    atomic_uint *pin = &grace->stripes[hash_word(0, stack) % GRACE_STRIPES].readers[phase];
    /* Seq_cst: either grace_wait sees this count, or the reader sees the pointer unpublished. */
    atomic_fetch_add(pin, 1);
    return pin;
}

void grace_leave(atomic_uint *pin)
{
    /* The count is 0 if a signal handler forked while this reader was inside. Release: pairs with
     * the load in wait_for_zero, so that our reads come before the writer's free. */
    unsigned count = atomic_load_explicit(pin, memory_order_relaxed);
    while (count > 0 && !atomic_compare_exchange_weak_explicit(
                            pin, &count, count - 1, memory_order_release, memory_order_relaxed))
        continue;
}

static void wait_for_zero(atomic_uint *count)
{
    /* The kernel's timespec for this call is two longs on every port. */
    static const long pause[2] = {0, SLEEP_NANOSECONDS};
    for (unsigned tries = 0; atomic_load(count) != 0; tries++) {
        if (tries < YIELDS_BEFORE_SLEEP)
            system_call(SYS_sched_yield);
        else
            system_call(SYS_nanosleep, pause, NULL);
    }
}

/* A reader from before holds one count above zero throughout, so it is enough to see each at zero
 * once. The phase is only there to make that happen. */
void grace_wait(struct grace *grace)
{
    for (unsigned phase = 0; phase < 2; phase++) {
        atomic_store_explicit(&grace->phase, !phase, memory_order_relaxed);
        for (unsigned stripe = 0; stripe < GRACE_STRIPES; stripe++)
            wait_for_zero(&grace->stripes[stripe].readers[phase]);
    }
}

void grace_reset(struct grace *grace)
{
    for (unsigned stripe = 0; stripe < GRACE_STRIPES; stripe++)
        for (unsigned phase = 0; phase < 2; phase++)
            atomic_store(&grace->stripes[stripe].readers[phase], 0);
}
