/* One unwinder behind two calls. Each *_walker.c becomes a libwalker.so in a folder of its own, so
 * every unwinder is measured by the same binaries, through the same number of frames. */
#ifndef UNSPOOL_BENCH_WALKER_H
#define UNSPOOL_BENCH_WALKER_H

#include <stdint.h>
#include <time.h>

/* Stores this thread's pcs, innermost first. Returns how many. */
typedef int walker(void **pcs, int capacity);

walker walker_backtrace; /* By the unwinder's fastest call. */
walker walker_step;      /* By its cursor, if it has one. */

/* Keeps a wrapper's frame on the stack, whichever unwinder it wraps. */
static inline int not_a_tail_call(int result)
{
    __asm__ volatile("");
    return result;
}

static inline int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#endif
