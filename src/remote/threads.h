/* The threads of a core file, or those captured from a live process. */
#ifndef UNSPOOL_REMOTE_THREADS_H
#define UNSPOOL_REMOTE_THREADS_H

#include "base/vector.h"
#include "remote/ranges.h"
#include "remote/registers.h"
#include "space/space.h"
#include "unspool/remote.h"

struct process;

struct thread {
    unspool_thread description;
    struct thread_state state;
    /* The rest serves a live process alone. */
    struct window stack; /* The copy from its stack pointer up. */
    struct ranges pages; /* Copies of the other writable memory that its walk reads. */
    size_t page_count;
    bool is_halted;  /* So more can be copied. */
    bool needs_more; /* A walk wanted memory that was not copied. */
};

struct unspool_threads {
    unspool_space *space;
    struct vector list;           /* Of struct thread. A core's threads share the core's. */
    struct arena arena;           /* Holds the list and the stacks. */
    struct unspool_threads *next; /* In its process's `captures`. */
};

static inline struct thread *thread_at(const struct vector *list, size_t index)
{
    return (struct thread *)list->items + index;
}

/* Fills in `threads`, which is in the process's `captures`. Returns 0 or a negative unspool_error.
 */
int threads_capture(struct unspool_threads *threads, struct process *process,
                    const unspool_threads_options *options);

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
