/* The parts of `unspool stack`: walking every thread, and printing what was found. */
#ifndef UNSPOOL_CLI_STACK_H
#define UNSPOOL_CLI_STACK_H

#include "unspool/remote.h"
#include "unspool/symbol.h"

/* The frames that one or more threads have in common. */
struct stack {
    unspool_frame *frames;
    size_t frame_count;
    int stop;
    uint64_t hash;
    size_t first_thread;
    size_t last_thread;
    size_t thread_count;
};

struct stack_member {
    size_t stack;
    size_t next_thread; /* Of the same stack, unless this is its last. */
};

struct stack_set {
    unspool_space *space;
    const unspool_threads *threads;
    struct stack *stacks; /* In the order of their first threads. */
    size_t count;
    struct stack_member *members; /* By thread. */
};

/* Walks every thread, up to `max_frames`. Returns false if memory is short. Free the set either
 * way. */
bool stack_set_collect(struct stack_set *set, size_t max_frames);
void stack_set_free(struct stack_set *set);

/* These write to stdout, with raw frames if `symbolizer` is NULL. They return 0 or a negative
 * unspool_error. */
int stack_set_print_text(const struct stack_set *set, unspool_symbolizer *symbolizer);
int stack_set_print_json(const struct stack_set *set, unspool_symbolizer *symbolizer);

#endif
