/* Loads and stores that a walk's window may not cover. */
#include "walk/memory.h"

static int load_outside(struct memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    unspool_space *space = memory->space;
    if (memory->is_snapshot)
        return UNSPOOL_ERROR_END_OF_SNAPSHOT;
    if (space->backend->find_window &&
        space->backend->find_window(space, address, &memory->window) &&
        window_load(&memory->window, address, size, value))
        return 0;
    /* Memory that is no stack of this thread holds no frame that keeps a module loaded. */
    memory->is_live = false;
    *value = 0;
    return source_read(&space->memory, address, value, size);
}

int memory_load(struct memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    address &= arch_address_mask(memory->space->arch);
    if (size == sizeof(uintptr_t) ? window_load(&memory->window, address, sizeof(uintptr_t), value)
                                  : window_load(&memory->window, address, size, value))
        return 0;
    int error = load_outside(memory, address, size, value);
    if (error)
        memory->fault = address;
    return error;
}

int memory_store(struct memory *memory, uint64_t address, size_t size, uint64_t value)
{
    unspool_space *space = memory->space;
    address &= arch_address_mask(space->arch);
    if (memory->is_snapshot || !space->backend->write)
        return UNSPOOL_ERROR_UNSUPPORTED;
    return space->backend->write(space, address, &value, size);
}
