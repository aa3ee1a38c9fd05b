/* Stops the threads of a process for a moment, and does them no harm. */
#ifndef UNSPOOL_REMOTE_PROCESS_PTRACE_STOP_H
#define UNSPOOL_REMOTE_PROCESS_PTRACE_STOP_H

#include "base/container/map.h"
#include "base/container/vector.h"
#include "os/proc/procfs.h"
#include "remote/process/tracee.h"
#include "space/space.h"

#include <pthread.h>

/* How far a thread came to rest. Only a waiting one can run its own code during the visit. */
enum ptrace_stop_outcome {
    PTRACE_STOP_DONE,    /* It is in a ptrace stop, and the visitor's thread is the tracer. */
    PTRACE_STOP_ASLEEP,  /* It is in uninterruptible sleep, at `wait`. */
    PTRACE_STOP_WAITING, /* It was left alone in a fragile wait, at `wait`. */
    PTRACE_STOP_MISSED   /* It did not stop in time. */
};

struct stopped_thread {
    int id;
    enum ptrace_stop_outcome outcome;
    struct task_wait wait;
    const struct register_set *general; /* Of a stopped one. */
    uint64_t wait_mark; /* Of a waiting one. The visit stands if wait_mark still gives this. */
};

/* `prepare` and `visit` run in the tracer, while the caller waits. */
struct ptrace_stop_job {
    int process;
    const unspool_space *space; /* For its architecture, which a visit may find to have changed. */
    const int *only;            /* The threads to stop, or NULL for all. */
    size_t only_count;
    int spared; /* A thread to leave alone, or 0. */
    unsigned timeout_ms;
    bool spares_fragile_waits;
    void *data;
    /* Runs once, when every thread has been told to stop. Returns 0 or a negative unspool_error. */
    int (*prepare)(void *data, size_t thread_count);
    /* Runs for each thread that still lives. Returns 0 or a negative unspool_error. */
    int (*visit)(void *data, const struct stopped_thread *thread);
    /* Runs for each visited thread, after all have been let go. */
    void (*account)(void *data, int id, uint64_t stopped_ns);
};

enum {
    PTRACE_STOP_CLEARED_SLOTS = 512
};

/* One run of a job. Set `job` and zero the rest. */
struct ptrace_stop {
    const struct ptrace_stop_job *job;
    struct arena arena;
    struct vector tracees;
    struct map seized;  /* The set of their IDs. */
    size_t interrupted; /* How many of them. The rest come from the listing under way. */
    /* NULL, or PTRACE_STOP_CLEARED_SLOTS IDs, each at its remainder: threads that another thread
     * has just found in no fragile wait. */
    const atomic_int *cleared;
    int error;
    bool has_released_all; /* Otherwise the tracer's exit releases the rest. */
};

/* Does the job, with the calling thread as the tracer. That must be outside the target, and must
 * exit afterwards. Async-signal-safe, if the callbacks are. */
void ptrace_stop_run(struct ptrace_stop *stop);

/* Ends a run whose tracer has gone. Returns 0 or a negative unspool_error. Async-signal-safe. */
int ptrace_stop_finish(struct ptrace_stop *stop);

/* Does both for another process, with a new thread as the tracer. Returns 0 or a negative
 * unspool_error. Either way, no thread is traced afterwards. */
int ptrace_stop_threads(const struct ptrace_stop_job *job);

/* Starts a thread on which no signal handler runs. Returns false if it cannot. */
bool quiet_thread_start(pthread_t *thread, void *(*run)(void *), void *data);

/* This is no cancellation point. */
void quiet_thread_join(pthread_t thread);

#endif
