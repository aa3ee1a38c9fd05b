/* Tells which waits a ptrace stop would disturb, so that their threads can be read in their sleep.
 * The numbers of the calls are those of this machine. Async-signal-safe. */
#ifndef UNSPOOL_OS_PROC_WAITS_H
#define UNSPOOL_OS_PROC_WAITS_H

#include "os/proc/procfs.h"

/* Tells whether the call may have moved part of its data. A stop would make it return that part. */
bool wait_is_transfer(const struct task_wait *wait);

/* If a stop would disturb the thread's wait, fills in `wait` and returns its wait_mark. Otherwise
 * returns 0. Every wait counts as such if the thread `is_foreign`, with numbers of its own. */
uint64_t wait_find_fragile(int id, bool is_foreign, struct task_wait *wait);

/* Returns a number that stays the same for as long as the thread sleeps on, or 0 if it is awake. */
uint64_t wait_mark(int id);

#endif
