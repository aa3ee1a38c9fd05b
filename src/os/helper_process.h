/* Runs work in a helper process. Async-signal-safe.
 *
 * The helper shares this process's memory and this thread's TLS, and the thread waits for it. Its
 * stack, descriptors and signal handlers are its own. So it can fault, hang or close files with no
 * effect on this process, and unlike a thread it can trace our threads. */
#ifndef UNSPOOL_OS_HELPER_PROCESS_H
#define UNSPOOL_OS_HELPER_PROCESS_H

#include <stdbool.h>

struct helper_process {
    char *stack;         /* From guarded_stack_map. */
    int kept_descriptor; /* Others may be closed in the helper, to make room. */
};

enum helper_outcome {
    HELPER_FINISHED,
    HELPER_FAILED,    /* It faulted, or ran out of time. */
    HELPER_UNSTARTED, /* The system allows no more processes. */
};

/* Call it with every signal blocked. It may change errno. */
enum helper_outcome helper_process_run(const struct helper_process *helper, void (*job)(void *),
                                       void *data);

/* Called by the job, gives it this long from now. With 0, as at its start, there is no limit. */
void helper_process_limit_time(unsigned milliseconds);

/* Tells whether we run under qemu-user or valgrind, where a helper gets a copy of our memory, /proc
 * describes the emulator's threads, and a queued fault is taken for the emulator's own. */
bool helper_process_is_emulated(void);

/* For a signal handler: qemu-user starts some with a misaligned stack. */
#if __has_attribute(force_align_arg_pointer)
#define REALIGNS_STACK __attribute__((force_align_arg_pointer))
#else
#define REALIGNS_STACK
#endif

#endif
