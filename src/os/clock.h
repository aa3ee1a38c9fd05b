/* Reads the time, and sleeps. Async-signal-safe. */
#ifndef UNSPOOL_OS_CLOCK_H
#define UNSPOOL_OS_CLOCK_H

#include "os/system.h"

#include <time.h>

enum {
    NANOSECONDS_PER_MILLISECOND = 1000000,
    NANOSECONDS_PER_SECOND = 1000000000
};

static inline uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* Returns 0 if there is no such clock. */
static inline uint64_t clock_time(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

static inline uint64_t monotonic_time(void)
{
    return clock_time(CLOCK_MONOTONIC);
}

/* Sleeps for less than a second. It is no cancellation point. */
static inline void sleep_briefly(uint64_t nanoseconds)
{
    /* The kernel's struct timespec, which has longs whatever the size of time_t. */
    const long time[2] = {0, (long)nanoseconds};
    system_call(SYS_nanosleep, time, NULL);
}

#endif
