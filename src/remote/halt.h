/* Stops the threads of another process for a moment, and does them no harm. */
#ifndef UNSPOOL_REMOTE_HALT_H
#define UNSPOOL_REMOTE_HALT_H

#include <stddef.h>
#include <stdint.h>

/* How far a thread came to rest. In no case does it run its own code during the visit. */
enum halt_outcome {
    HALT_STOPPED, /* It is in a ptrace stop, and the visitor's thread is the tracer. */
    HALT_ASLEEP,  /* It is in uninterruptible sleep, at `sp` and `pc`. */
    HALT_MISSED   /* It did not stop in time. */
};

struct halted {
    int id;
    enum halt_outcome outcome;
    uint64_t sp;
    uint64_t pc;
};

/* The callbacks run on a thread of their own, while the caller waits. */
struct halt_job {
    int process;
    const int *only; /* The threads to stop, or NULL for all. */
    size_t only_count;
    unsigned timeout_ms;
    void *data;
    /* Runs once, when every thread has been told to stop. Returns 0 or a negative unspool_error. */
    int (*prepare)(void *data, size_t thread_count);
    /* Runs for each thread that still lives. Returns 0 or a negative unspool_error. */
    int (*visit)(void *data, const struct halted *thread);
    /* Runs for each visited thread, after all have been let go. */
    void (*account)(void *data, int id, uint64_t stopped_ns);
};

/* Returns 0 or a negative unspool_error. Either way, no thread is traced afterwards. */
int halt_threads(const struct halt_job *job);

#endif
