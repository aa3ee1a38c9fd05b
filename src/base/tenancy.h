/* Gives each thread a slot of memory that needs no destructor: the slots of threads that have died
 * are found and used again. Lock-free and async-signal-safe. */
#ifndef UNSPOOL_BASE_TENANCY_H
#define UNSPOOL_BASE_TENANCY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set the first two members and zero the rest. */
struct tenancy {
    unsigned capacity;
    size_t slot_size;
    /* For each slot, a process ID above a thread ID; then the slots. NULL until reserved. */
    _Atomic(_Atomic uint64_t *) owners;
    atomic_uint used;
    atomic_uint hand; /* Where the search for a dead thread goes on. */
};

/* Sets address space aside for every slot, unless that is done. Returns false if there is none. */
bool tenancy_reserve(struct tenancy *tenancy);

/* Returns a reserved slot that is this thread's until it dies, or NULL if all are taken. A thread
 * claims once and remembers the answer. The slot holds zeros, or what its last owner left. */
void *tenancy_claim(struct tenancy *tenancy);

#endif
