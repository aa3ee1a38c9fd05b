/* A bare walk of frame pointers, for a program built with them. It trusts every link that rises,
 * so it is the floor that an unwinder's cost is held against, not a rival. */
#include "walker.h"

enum {
    LARGEST_FRAME = 1 << 16
};

/* The top of the main thread's stack. */
extern void *__libc_stack_end;

int walker_backtrace(void **pcs, int capacity)
{
    int count = 0;
    for (void **frame = __builtin_frame_address(0); count < capacity; frame = frame[0]) {
        pcs[count++] = frame[1];
        if ((uintptr_t)frame[0] - (uintptr_t)frame - 1 > LARGEST_FRAME ||
            frame[0] >= __libc_stack_end)
            break;
    }
    return count;
}

walker walker_step __attribute__((alias("walker_backtrace")));
