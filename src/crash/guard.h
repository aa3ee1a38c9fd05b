/* Lets the crash handler outlive a fault in its own work. Async-signal-safe, but for one thread at
 * once. */
#ifndef UNSPOOL_CRASH_GUARD_H
#define UNSPOOL_CRASH_GUARD_H

#include <stdbool.h>
#include <stdint.h>

/* Runs `job` with the `catchable` signals unblocked, whose handler must call crash_guard_catch.
 * Returns false if one of them ended it. */
bool crash_guard_run(uint64_t catchable, void (*job)(void *), void *data);

/* Ends the job, if this thread is in one. Otherwise it returns. */
void crash_guard_catch(void);

#endif
