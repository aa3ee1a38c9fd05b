/* The file behind the log. Every write appends whole blocks, so any number of threads and processes
 * can share it. All of this is async-signal-safe. */
#ifndef UNSPOOL_TRACE_LOG_SINK_H
#define UNSPOOL_TRACE_LOG_SINK_H

#include "os/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* Creates or joins the file at the absolute path `pattern`, as the UNSPOOL_TRACE_* `flags` say.
 * Returns 0 or a negative unspool_error. */
int sink_open(const char *pattern, unsigned flags);

/* Lets go of the parent's file, in a child of fork. Unless that file is shared, the child gets its
 * own at its first write, so that a fork that only leads to exec leaves nothing behind. */
void sink_after_fork(void);

/* Appends `count` pieces in one write. The caller blocks signals. Returns 0, UNSPOOL_ERROR_BUSY if
 * the bytes should be offered again later, or UNSPOOL_ERROR_IO if the file takes no more. */
int sink_append(const struct iovec *pieces, int count);

/* Closes the file, after the end marker if the log is `whole` and this process's. No append may be
 * under way. Returns 0, or UNSPOOL_ERROR_IO if the log is cut short. */
int sink_close(bool whole);

const char *sink_path(void);

/* The process that the file was opened for. A child of vfork or clone is another one. */
uint32_t sink_process(void);

extern _Atomic uint64_t sink_epoch __attribute__((visibility("hidden")));

/* Returns the log's time, in nanoseconds. */
static inline uint64_t sink_time(void)
{
    return monotonic_time() - atomic_load_explicit(&sink_epoch, memory_order_relaxed);
}

#endif
