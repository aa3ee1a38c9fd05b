/* The threads of a process as CPython knows them. */
#ifndef UNSPOOL_SCRIPT_PYTHON_THREADS_H
#define UNSPOOL_SCRIPT_PYTHON_THREADS_H

#include "base/container/vector.h"
#include "script/python/frames.h"

enum {
    PYTHON_THREAD_NAME_SIZE = 128,
    /* Lists that are longer than these are taken to be circles. */
    PYTHON_INTERPRETERS_LIMIT = 1 << 10,
    PYTHON_THREADS_LIMIT = 1 << 16,
};

/* A PyThreadState. A thread has one for each interpreter that it has entered. */
struct python_thread {
    uint64_t state;
    uint64_t marker; /* Of its innermost activation, or 0. */
    uint64_t ident;
    uint64_t native_id; /* Not ours in another PID namespace, nor in a child that 3.11 forked. */
    int tid;            /* Set by whoever finds its frames on a thread's stack. */
    bool holds_gil;
    bool is_damaged;
    char name[PYTHON_THREAD_NAME_SIZE];
};

/* Adds every thread of every interpreter. What is damaged in one thread's frames or in the names
 * costs only that, and anything else sets the target's error. */
void python_list_threads(struct python_target *target, struct vector *threads, struct arena *arena);

#endif
