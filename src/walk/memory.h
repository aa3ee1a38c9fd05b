/* How a walk reads the stack: through a window if it can, and through the space if it must. */
#ifndef UNSPOOL_WALK_MEMORY_H
#define UNSPOOL_WALK_MEMORY_H

#include "space/space.h"

struct memory {
    struct window window;
    unspool_space *space;
    void *argument;
    uint64_t fault;    /* Where a load last failed. */
    uint8_t word_size; /* The architecture's, kept here to save the hot path two loads. */
    uint8_t mode_bits;
    bool is_snapshot; /* The window is all the stack there is. */
    bool is_live;     /* So far every frame is one that this thread will return to. */
};

/* `size` is at most 8. Every port is little-endian, so a short load fills the low bytes. */
static ALWAYS_INLINE bool window_load(const struct window *window, uint64_t address, size_t size,
                                      uint64_t *value)
{
    uint64_t offset = address - window->base;
    if (UNLIKELY(offset > window->length || size > window->length - (size_t)offset))
        return false;
    *value = 0;
    memcpy(value, window->bytes + offset, size);
    return true;
}

/* These return 0 or a negative unspool_error. A load that fails sets `fault`. */
int memory_load(struct memory *memory, uint64_t address, size_t size, uint64_t *value);
int memory_store(struct memory *memory, uint64_t address, size_t size, uint64_t value);

static inline enum module_use memory_module_use(const struct memory *memory)
{
    return memory->is_live ? USE_LIVE_FRAME : USE_FRAME;
}

/* Brackets work that may reach the backend, which wants the cursor's argument. Callbacks may run
 * cursors of their own, so brackets nest. The local space is shared, and takes no argument. */
static inline void *memory_enter(const struct memory *memory)
{
    void *outer = memory->space->argument;
    if (!memory->space->is_local)
        memory->space->argument = memory->argument;
    return outer;
}

static inline void memory_leave(const struct memory *memory, void *outer)
{
    if (!memory->space->is_local)
        memory->space->argument = outer;
}

#endif
