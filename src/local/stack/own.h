/* The two stacks whose bounds a thread knows: its own, and the one that it has declared. */
#ifndef UNSPOOL_LOCAL_STACK_OWN_H
#define UNSPOOL_LOCAL_STACK_OWN_H

#include "space/space.h"

/* A signal handler may interrupt any update, so each is ordered to keep the whole valid. */
struct local_thread {
    uintptr_t top; /* Of the thread's own stack, or 0 before the first walk. */
    uintptr_t declared_base;
    uint8_t walks;      /* Wraps. */
    uint8_t memo_pause; /* How many walks are to go without a memo. */
    uint8_t memos[2];   /* The numbers, from 1, of those for its own stack and for any other. */
    /* These come last: on i386, valgrind faults on a read of the byte below the thread pointer. */
    uint32_t declared_size;
    uint32_t depth; /* How far below the top the kernel has vouched for every page. */
    uint32_t room;  /* How far below the top it may reach. */
};

extern __attribute__((visibility("hidden"))) THREAD_LOCAL volatile struct local_thread local_thread;

static ALWAYS_INLINE struct window window_in_place(uintptr_t base, size_t length)
{
    return (struct window){base, length, pointer_to(base)};
}

static ALWAYS_INLINE bool stack_find_declared(uintptr_t address, struct window *window)
{
    uintptr_t size = local_thread.declared_size;
    uintptr_t base = local_thread.declared_base;
    if (address - base >= size)
        return false;
    *window = window_in_place(base, size);
    return true;
}

/* Finds a window at `address` on the thread's own stack or its declared one, with no system call.
 * The program may have protected a page of its own since, so only a live frame may rely on it. */
static ALWAYS_INLINE bool stack_find_known(uintptr_t address, struct window *window)
{
    uintptr_t depth = local_thread.depth;
    uintptr_t base = local_thread.top - depth;
    if (UNLIKELY(address - base >= depth))
        return stack_find_declared(address, window);
    *window = window_in_place(base, depth);
    return true;
}

/* Tells whether `address` is within the bounds of the thread's own stack, readable or not. */
bool stack_is_own(uintptr_t address);

/* Has the kernel vouch for the thread's own stack down to `address`, where a live frame is. Returns
 * false if that is another stack, or there is a guard page on the way. */
bool stack_deepen(uintptr_t address, struct window *window);

#endif
