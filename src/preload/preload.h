/* What the files of the library that `unspool run` preloads share. It uses the public API alone. */
#ifndef UNSPOOL_PRELOAD_PRELOAD_H
#define UNSPOOL_PRELOAD_PRELOAD_H

#include <dlfcn.h>
#include <stdatomic.h>

#include "preload/program.h"
#include "unspool/crash.h"

/* How the command's options reach the program and its children. */
#define RUN_RAW_VARIABLE "UNSPOOL_RUN_RAW"
#define RUN_ALL_THREADS_VARIABLE "UNSPOOL_RUN_ALL_THREADS"
#define RUN_FULL_NAMES_VARIABLE "UNSPOOL_RUN_FULL_NAMES"
#define RUN_ALL_FRAMES_VARIABLE "UNSPOOL_RUN_ALL_FRAMES"
#define RUN_OUTPUT_VARIABLE "UNSPOOL_RUN_OUTPUT"

/* Marks a function that takes the place of the C library's or the C++ runtime's. */
#define INTERPOSED __attribute__((visibility("default")))

/* Finds the definition that ours hides. Another library's constructor may call before ours runs. */
static inline void *next_definition(_Atomic(void *) *cache, const char *name)
{
    void *found = atomic_load_explicit(cache, memory_order_relaxed);
    if (!found) {
        found = dlsym(RTLD_NEXT, name);
        atomic_store_explicit(cache, found, memory_order_relaxed);
    }
    return found;
}

/* These run at start-up. They find the definitions that a signal handler may need, since dlsym is
 * not safe there. */
void exec_prepare(const struct own_program *program);
void follow_prepare(void);
void signals_prepare(void);

/* Installs the crash handler, where the program cannot see it. */
void signals_install(const unspool_crash_options *options);

/* Adds the first throw of the thread's current C++ exception to a report. */
unspool_crash_hook throws_report;

#endif
