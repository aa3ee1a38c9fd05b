/* The writer's side of a grace period. */
#include "os/sync/grace_period.h"
#include "os/system.h"

enum {
    YIELDS_BEFORE_SLEEP = 16,
    SLEEP_NANOSECONDS = 50000
};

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
void grace_period_wait(struct grace_period *grace)
{
    for (unsigned phase = 0; phase < 2; phase++) {
        atomic_store_explicit(&grace->phase, !phase, memory_order_relaxed);
        for (unsigned stripe = 0; stripe < GRACE_STRIPES; stripe++)
            wait_for_zero(&grace->stripes[stripe].readers[phase]);
    }
}

void grace_period_reset(struct grace_period *grace)
{
    for (unsigned stripe = 0; stripe < GRACE_STRIPES; stripe++)
        for (unsigned phase = 0; phase < 2; phase++)
            atomic_store(&grace->stripes[stripe].readers[phase], 0);
}
