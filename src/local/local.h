/* This process as an address space. */
#ifndef UNSPOOL_LOCAL_LOCAL_H
#define UNSPOOL_LOCAL_LOCAL_H

#include "host.h"
#include "walk/cursor.h"

extern __attribute__((visibility("hidden"))) unspool_space local_space_storage;

/* The space is ready from the first instruction of the process, but for what only the CPU knows. */
static ALWAYS_INLINE unspool_space *local_space(void)
{
    unspool_space *space = &local_space_storage;
    uintptr_t mask = host_return_address_mask();
    if (mask != UINTPTR_MAX && return_address_mask(space) != mask)
        atomic_store_explicit(&space->return_address_mask, mask, memory_order_relaxed);
    return space;
}

/* The entry stubs of unspool_cursor_init and unspool_backtrace call these. */
void local_start_cursor(unspool_cursor *cursor, const struct capture *capture);
size_t local_backtrace(void **pcs, size_t capacity, size_t skip, int *stop,
                       const struct capture *capture);

#endif
