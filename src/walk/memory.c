/* Loads that a walk's window may not cover. */
#include "walk/memory.h"

#include "base/pages.h"

static int load_other_piece(struct memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    struct window_source *source = memory->space->is_local ? memory->argument : NULL;
    int error = source ? source->find(source, address, &memory->window) : 0;
    if (error || (source && window_load(&memory->window, address, size, memory->order, value)))
        return error;
    return UNSPOOL_ERROR_END_OF_SNAPSHOT;
}

static int load_outside(struct memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    unspool_space *space = memory->space;
    if (memory->is_snapshot)
        return load_other_piece(memory, address, size, value);
    if (space->backend->find_window &&
        space->backend->find_window(space, address, &memory->window) &&
        window_load(&memory->window, address, size, memory->order, value))
        return 0;
    if (!space->backend->read_stack)
        return space_read_number(space, address, size, value);
    uint8_t bytes[sizeof *value];
    int error = space->backend->read_stack(memory, address, bytes, size);
    *value = error ? 0 : load_number(bytes, size, memory->order);
    return error;
}

void memory_distrust(struct memory *memory, uint64_t last_slot)
{
    struct window *window = &memory->window;
    if (!memory->is_live)
        return;
    memory->is_live = false;
    memory->was_live = true;
    memory->copy_ticket = 0;
    if (!window_holds(window, last_slot, 1)) {
        *window = (struct window){0};
        return;
    }
    uint64_t page = align_down(last_slot, SMALLEST_PAGE_SIZE);
    uint64_t base = max_u64(page, window->base);
    uint64_t end = min_u64(page + SMALLEST_PAGE_SIZE, window->base + window->length);
    *window = (struct window){base, (size_t)(end - base), window->bytes + (base - window->base)};
}

int memory_load(struct memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    address &= arch_address_mask(memory->space->arch);
    if (window_load(&memory->window, address, size, memory->order, value))
        return 0;
    int error = load_outside(memory, address, size, value);
    if (error)
        memory->fault = address;
    return error;
}
