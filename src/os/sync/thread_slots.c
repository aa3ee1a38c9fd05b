/* Claims slots for threads, and asks the kernel which owners have died. */
#include "os/sync/thread_slots.h"

#include "os/system.h"

#include <errno.h>

/* Owners checked before a new slot is opened. This bounds the cost of a claim, and keeps the slots
 * in use within a small multiple of the most threads ever alive at once. */
enum {
    PROBES = 4
};

bool thread_slots_reserve(struct thread_slots *thread_slots)
{
    _Atomic uint64_t *found = atomic_load(&thread_slots->owners);
    if (found)
        return true;
    size_t size = thread_slots->capacity * (sizeof(uint64_t) + thread_slots->slot_size);
    void *made = pages_map(size);
    if (made && !atomic_compare_exchange_strong(&thread_slots->owners, &found, made))
        pages_unmap(made, size);
    return made != NULL;
}

static void *slot_at(const struct thread_slots *thread_slots, unsigned slot)
{
    return (char *)(thread_slots->owners + thread_slots->capacity) + slot * thread_slots->slot_size;
}

static bool take_over(struct thread_slots *thread_slots, unsigned slot, uint64_t self)
{
    uint64_t owner = atomic_load(&thread_slots->owners[slot]);
    /* A slot from before a fork stays taken: it may be the forking thread's, under its old ID. */
    if (owner >> 32 != self >> 32)
        return false;
    if (owner != self && system_call(SYS_tgkill, self >> 32, (uint32_t)owner, 0) != -ESRCH)
        return false;
    return atomic_compare_exchange_strong(&thread_slots->owners[slot], &owner, self);
}

void *thread_slots_claim(struct thread_slots *thread_slots)
{
    uint64_t self = (uint64_t)system_process_id() << 32 | (uint32_t)system_thread_id();
    unsigned used = atomic_load(&thread_slots->used);
    for (unsigned probe = 0; probe < PROBES && probe < used; probe++) {
        unsigned slot = atomic_fetch_add(&thread_slots->hand, 1) % used;
        if (take_over(thread_slots, slot, self))
            return slot_at(thread_slots, slot);
    }
    while (used < thread_slots->capacity) {
        if (atomic_compare_exchange_weak(&thread_slots->used, &used, used + 1)) {
            atomic_store(&thread_slots->owners[used], self);
            return slot_at(thread_slots, used);
        }
    }
    for (unsigned slot = 0; slot < used; slot++) {
        if (take_over(thread_slots, slot, self))
            return slot_at(thread_slots, slot);
    }
    return NULL;
}
