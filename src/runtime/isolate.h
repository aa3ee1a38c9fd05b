/* Runs risky work after a crash in a helper process. Async-signal-safe, but for one thread at once.
 *
 * The helper shares this process's memory and this thread's TLS, and the thread waits for it. Its
 * stack, descriptors and signal handlers are its own. So it can fault, hang or close files, and the
 * process still dies of its first signal, with the core that it would have left. */
#ifndef UNSPOOL_RUNTIME_ISOLATE_H
#define UNSPOOL_RUNTIME_ISOLATE_H

#include <stdbool.h>

struct isolation {
    char *stack;         /* From signal_stack_map. */
    int kept_descriptor; /* Others may be closed in the helper, to make room. */
};

enum isolated_outcome {
    ISOLATED_FINISHED,
    ISOLATED_FAILED,    /* It faulted, or ran out of time. */
    ISOLATED_UNSTARTED, /* The system allows no more processes. */
};

/* Call it with every signal blocked. It may change errno. */
enum isolated_outcome isolate_run(const struct isolation *isolation, void (*job)(void *),
                                  void *data);

/* Called by the job, gives it this long from now. With 0, as at its start, there is no limit. */
void isolate_limit_time(unsigned milliseconds);

#endif
