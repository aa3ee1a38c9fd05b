/* The threads of a core file, or those captured from a live process, which may be this one. */
#ifndef UNSPOOL_REMOTE_THREADS_H
#define UNSPOOL_REMOTE_THREADS_H

#include "base/container/vector.h"
#include "os/system.h"
#include "remote/ranges.h"
#include "remote/registers.h"
#include "space/space.h"
#include "unspool/remote.h"

struct process;

enum {
    THREADS_DEFAULT_TIMEOUT_MS = 2000,
    /* A thread that wakes during this many copies is stopped for the next. */
    THREAD_SPARINGS = 4,
    THREAD_PAGES_LIMIT = (64 << 20) / SMALLEST_PAGE_SIZE
};

struct thread {
    unspool_thread description;
    struct remote_thread state;
    void *findings;  /* For a thread of this process: what its visitor made. */
    bool is_waiting; /* It is `partial` only to spare its wait. */
    bool has_woken;  /* While it was being copied in that wait, so the copy is void. */
    /* The rest serves another live process alone. */
    struct window stack; /* The copy from its stack pointer up. */
    struct ranges pages; /* Copies of the other writable memory that its walk reads. */
    size_t page_count;
    bool is_ptrace_stopped; /* So more can be copied. */
    bool needs_more;        /* A walk wanted memory that was not copied. */
};

struct unspool_threads {
    unspool_space *space;
    struct vector list;           /* Of struct thread. A core's threads share the core's. */
    struct arena arena;           /* Holds this struct, the list and the stacks. */
    struct unspool_threads *next; /* In its process's `captures`. */
    /* If the threads are this process's own, starts a cursor on the copies of one's stack. */
    void (*start_own_cursor)(const struct unspool_threads *threads, const struct thread *thread,
                             unspool_cursor *cursor);
};

static inline struct thread *thread_at(const struct vector *list, size_t index)
{
    return (struct thread *)list->items + index;
}

/* Returns an empty set, or NULL. Async-signal-safe. */
struct unspool_threads *threads_create(unspool_space *space);

/* Fills in `threads`, which is in the process's `captures`. Returns 0 or a negative unspool_error.
 */
int threads_capture(struct unspool_threads *threads, struct process *process,
                    const unspool_threads_options *options);

/* Walks a thread, script frames included, so that all that a later walk needs is asked for.
 * Async-signal-safe on the local space. */
void threads_rehearse_walk(const struct unspool_threads *threads, struct thread *thread);

/* Returns the thread that a cursor's argument stands for, or NULL. */
struct thread *threads_find_captured(const struct process *process, const void *argument);

static inline bool thread_stack_holds(const struct thread *thread, uint64_t address)
{
    return address - thread->stack.base < thread->stack.length;
}

/* Reads writable memory as it was when the thread was captured. Returns 0 or a negative
 * unspool_error. */
int thread_read_captured(struct process *process, struct thread *thread, uint64_t address,
                         void *buffer, size_t size);

#endif
