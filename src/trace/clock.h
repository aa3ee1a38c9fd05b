/* The clock that events are timed by. */
#ifndef UNSPOOL_TRACE_CLOCK_H
#define UNSPOOL_TRACE_CLOCK_H

#include <stdint.h>
#include <time.h>

enum {
    NANOSECONDS_PER_SECOND = 1000000000
};

static inline uint64_t monotonic_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

#endif
