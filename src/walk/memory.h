/* How a walk reads the stack: through a window if it can, and through the space if it must. */
#ifndef UNSPOOL_WALK_MEMORY_H
#define UNSPOOL_WALK_MEMORY_H

#include "space/space.h"

/* The rest of a snapshot whose stack is in several pieces. On the local space, which has no other
 * use for a cursor's argument, that may point to one of these. */
struct window_source {
    /* Finds the piece that holds `address`. Returns 0 or a negative unspool_error. */
    int (*find)(struct window_source *source, uint64_t address, struct window *window);
    struct arena *arena; /* NULL once the thread may have moved on. */
    /* What the runtimes said of the thread until then, or NULL. */
    struct script_transcript *transcript;
};

struct memory {
    struct window window;
    unspool_space *space;
    void *argument;
    uint64_t fault; /* Where a load last failed. */
    /* For the local space alone. */
    union {
        uintptr_t first_page; /* Where a live walk began, or 0. */
        uint32_t copy_ticket; /* To the copy of the stack that any other walk reads, or 0. */
    };
    uint8_t word_size; /* The architecture's, kept here to save the hot path two loads. */
    uint8_t mode_bits;
    uint8_t order;        /* An enum byte_order. */
    bool is_snapshot : 1; /* The window is all the stack there is. */
    bool is_live : 1;  /* Exact rules have led here from the frame that this thread is running. */
    bool was_live : 1; /* They did, until a guess or a change of stack. */
    bool keeps_no_copy : 1; /* Each read outside the window is to see the stack as it is now. */
};

static ALWAYS_INLINE bool window_holds(const struct window *window, uint64_t address, size_t size)
{
    uint64_t offset = address - window->base;
    return offset <= window->length && size <= window->length - (size_t)offset;
}

/* `size` is at most 8. */
static ALWAYS_INLINE bool window_load(const struct window *window, uint64_t address, size_t size,
                                      enum byte_order order, uint64_t *value)
{
    if (UNLIKELY(!window_holds(window, address, size)))
        return false;
    *value = load_number(window->bytes + (address - window->base), size, order);
    return true;
}

/* These return 0 or a negative unspool_error. A load that fails sets `fault`. */
int memory_load(struct memory *memory, uint64_t address, size_t size, uint64_t *value);
int memory_store(struct memory *memory, uint64_t address, size_t size, uint64_t value);

/* Ends a live walk, before a guess. Of its window it keeps only the page of `last_slot`, which it
 * has just read: any other may have been protected since an earlier walk. */
void memory_distrust(struct memory *memory, uint64_t last_slot);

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
