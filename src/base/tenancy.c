/* Claims slots for threads, and asks the kernel which owners have died. */
#include "base/tenancy.h"

#include "base/system.h"

#include <errno.h>

/* Owners checked before a new slot is opened. This bounds the cost of a claim, and keeps the slots
 * in use within a small multiple of the most threads ever alive at once. */
enum {
    PROBES = 4
};

bool tenancy_reserve(struct tenancy *tenancy)
{
    _Atomic uint64_t *found = atomic_load(&tenancy->owners);
    if (found)
        return true;
    size_t size = tenancy->capacity * (sizeof(uint64_t) + tenancy->slot_size);
    void *made = pages_map(size);
    if (made && !atomic_compare_exchange_strong(&tenancy->owners, &found, made))
        pages_unmap(made, size);
    return made != NULL;
}

static void *slot_at(const struct tenancy *tenancy, unsigned slot)
{
    return (char *)(tenancy->owners + tenancy->capacity) + slot * tenancy->slot_size;
}

static bool take_over(struct tenancy *tenancy, unsigned slot, uint64_t self)
{
    uint64_t owner = atomic_load(&tenancy->owners[slot]);
    /* A slot from before a fork stays taken: it may be the forking thread's, under its old ID. */
    if (owner >> 32 != self >> 32)
        return false;
    if (owner != self && system_call(SYS_tgkill, self >> 32, (uint32_t)owner, 0) != -ESRCH)
        return false;
    return atomic_compare_exchange_strong(&tenancy->owners[slot], &owner, self);
}

void *tenancy_claim(struct tenancy *tenancy)
{
    uint64_t self = (uint64_t)system_process_id() << 32 | (uint32_t)system_thread_id();
    unsigned used = atomic_load(&tenancy->used);
    for (unsigned probe = 0; probe < PROBES && probe < used; probe++) {
        unsigned slot = atomic_fetch_add(&tenancy->hand, 1) % used;
        if (take_over(tenancy, slot, self))
            return slot_at(tenancy, slot);
    }
    while (used < tenancy->capacity) {
        if (atomic_compare_exchange_weak(&tenancy->used, &used, used + 1)) {
            atomic_store(&tenancy->owners[used], self);
            return slot_at(tenancy, used);
        }
    }
    for (unsigned slot = 0; slot < used; slot++) {
        if (take_over(tenancy, slot, self))
            return slot_at(tenancy, slot);
    }
    return NULL;
}
