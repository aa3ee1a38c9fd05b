/* Which stack memory this thread may read directly. */
#ifndef UNSPOOL_LOCAL_STACK_H
#define UNSPOOL_LOCAL_STACK_H

#include "space/space.h"

/* A signal handler may interrupt any update, so each is ordered to keep the whole valid. */
struct thread_state {
    uintptr_t top; /* Of the thread's own stack, or 0 before the first walk. */
    uintptr_t declared_base;
    bool is_room_final;
    uint8_t memo_pause; /* How many walks are to go without a memo. */
    uint8_t walks;      /* Wraps. */
    uint8_t memo;       /* The number of the memo that it last used, from 1. */
    /* These come last: on i386, valgrind faults on a read of the byte below the thread pointer. */
    uint32_t declared_size;
    uint32_t depth; /* How far below the top it is known to be readable. */
    uint32_t room;  /* How far below the top it may reach. */
};

extern __attribute__((visibility("hidden"))) THREAD_LOCAL volatile struct thread_state thread_state;

static ALWAYS_INLINE struct window window_in_place(uintptr_t base, size_t length)
{
    return (struct window){base, length, pointer_to(base)};
}

/* Finds a window at `address` on the thread's own stack or its declared one, by what is known
 * already. Such a window stays readable from one walk to the next. */
static ALWAYS_INLINE bool stack_find_known(uintptr_t address, struct window *window)
{
    uintptr_t depth = thread_state.depth;
    uintptr_t base = thread_state.top - depth;
    if (LIKELY(address - base < depth)) {
        *window = window_in_place(base, depth);
        return true;
    }
    uintptr_t size = thread_state.declared_size;
    base = thread_state.declared_base;
    if (address - base >= size)
        return false;
    *window = window_in_place(base, size);
    return true;
}

/* The backend's `find_window`. It may ask the kernel, and it also serves the stack that the thread
 * is running on, whatever that is. */
bool stack_find_window(unspool_space *space, uint64_t address, struct window *window);

#endif
