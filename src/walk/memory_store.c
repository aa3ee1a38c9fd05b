/* Stores to the memory of a walk. */
#include "walk/memory.h"

int memory_store(struct memory *memory, uint64_t address, size_t size, uint64_t value)
{
    unspool_space *space = memory->space;
    address &= arch_address_mask(space->arch);
    if (memory->is_snapshot || !space->backend->write)
        return UNSPOOL_ERROR_UNSUPPORTED;
    uint8_t bytes[sizeof value];
    store_number(bytes, size, memory->order, value);
    return space->backend->write(space, address, bytes, size);
}
