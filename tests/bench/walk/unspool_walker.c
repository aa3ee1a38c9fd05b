/* unspool, through its own API. */
#include <unspool.h>

#include "walker.h"

int walker_backtrace(void **pcs, int capacity)
{
    return not_a_tail_call((int)unspool_backtrace(pcs, (size_t)capacity, 0, NULL));
}

int walker_step(void **pcs, int capacity)
{
    unspool_cursor cursor;
    int count = 0;
    unspool_cursor_init(&cursor);
    do
        pcs[count++] = (void *)(uintptr_t)unspool_cursor_pc(&cursor);
    while (count < capacity && unspool_step(&cursor) > 0);
    return count;
}
