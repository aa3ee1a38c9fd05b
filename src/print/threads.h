/* The stacks of every thread of a process, with one copy of each distinct stack. */
#ifndef UNSPOOL_PRINT_THREADS_H
#define UNSPOOL_PRINT_THREADS_H

#include "base/container/vector.h"
#include "print/stack.h"

/* The frames that one or more threads have in common. */
struct shared_stack {
    const struct stored_frame *frames;
    size_t frame_count;
    int stop;
    struct shared_stack *same_hash;
    struct shared_stack *next; /* In the order of their first threads. */
    struct listed_thread *first_thread;
    struct listed_thread *last_thread;
    struct vector json; /* Of char *: the frames' lines, kept if threads share them. */
};

struct listed_thread {
    const unspool_thread *description;
    unspool_script_thread script;
    struct shared_stack *stack;
    struct listed_thread *next; /* With the same stack. */
};

struct thread_listing {
    struct printer printer;
    struct arena arena;
    struct listed_thread *threads;
    size_t thread_count;
    struct vector long_line; /* Of char. */
};

/* Starts a line of up to `size` bytes, which may be more than UNSPOOL_LINE_MAX. If there is no
 * memory for it, the printer gets that error. */
struct text thread_listing_begin(struct thread_listing *listing, size_t size);

void thread_listing_print_json(struct thread_listing *listing);

#endif
