/* Gives each thread a numbered slot that needs no destructor: the slots of threads that have died
 * are found and used again. Lock-free and async-signal-safe. */
#ifndef UNSPOOL_BASE_TENANCY_H
#define UNSPOOL_BASE_TENANCY_H

#include <stdatomic.h>
#include <stdint.h>

/* Set `owners`, which starts out zeroed, and `capacity`, and zero the rest. */
struct tenancy {
    _Atomic uint64_t *owners; /* A process ID above a thread ID, by slot. */
    uint32_t capacity;
    atomic_uint used;
    atomic_uint hand; /* Where the search for a dead thread goes on. */
};

/* Returns a slot that is this thread's until it dies, or UNSPOOL_ERROR_LIMIT. A thread claims once
 * and remembers the answer. What the slot's last owner left in it is still there. */
int tenancy_claim(struct tenancy *tenancy);

#endif
