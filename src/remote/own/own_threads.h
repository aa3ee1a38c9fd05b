/* Brings each thread of this process to rest for a moment, by the best means that the system
 * allows. Async-signal-safe.
 *
 * 1. A helper process that shares our memory stops them with ptrace. No signal mask matters.
 * 2. Failing that, a sleeping thread is left asleep, and /proc gives its pc and stack pointer.
 * 3. A running one is sent a signal, and waits in the handler. */
#ifndef UNSPOOL_REMOTE_OWN_OWN_THREADS_H
#define UNSPOOL_REMOTE_OWN_OWN_THREADS_H

#include "remote/threads.h"

/* Runs while a thread is at rest, perhaps in the helper, and sets its `findings`. It may run again
 * for the same thread, and then the later result stands. Returns 0 or a negative unspool_error,
 * which becomes the thread's. */
typedef int own_thread_visitor(void *data, struct unspool_threads *threads, struct thread *thread);

struct own_threads_job {
    struct unspool_threads *threads; /* Of the local space. */
    unspool_threads_options options; /* With a time-out. */
    own_thread_visitor *visit;
    void *data;
};

/* Adds the threads other than the calling one to the job's list, visits them, and sorts the list.
 * Call it with every signal blocked. Returns 0 or a negative unspool_error. It may change errno. */
int own_threads_visit(const struct own_threads_job *job);

/* Uses the second and third means on each listed thread whose error is still OWN_THREAD_UNSEEN,
 * until the monotonic time `deadline`. */
void own_threads_visit_untraced(const struct own_threads_job *job, uint64_t deadline);

/* It stands if no means works. */
#define OWN_THREAD_UNSEEN UNSPOOL_ERROR_PERMISSION

/* Does unspool_threads_open for the local space. `caller` is at the calling thread's first frame.
 */
int own_threads_open(const unspool_threads_options *options, unspool_cursor *caller,
                     unspool_threads **threads);

#endif
