/* Gives each thread a slot of memory that needs no destructor: the slots of threads that have died
 * are found and used again. Lock-free and async-signal-safe. */
#ifndef UNSPOOL_OS_SYNC_THREAD_SLOTS_H
#define UNSPOOL_OS_SYNC_THREAD_SLOTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set the first two members and zero the rest. */
struct thread_slots {
    unsigned capacity;
    size_t slot_size;
    /* For each slot, a process ID above a thread ID; then the slots. NULL until reserved. */
    _Atomic(_Atomic uint64_t *) owners;
    atomic_uint used;
    atomic_uint hand; /* Where the search for a dead thread goes on. */
};

/* Sets address space aside for every slot, unless that is done. Returns false if there is none. */
bool thread_slots_reserve(struct thread_slots *thread_slots);

/* Returns a reserved slot that is this thread's until it dies, or NULL if all are taken. A thread
 * claims once and remembers the answer. The slot holds zeros, or what its last owner left. */
void *thread_slots_claim(struct thread_slots *thread_slots);

#endif
