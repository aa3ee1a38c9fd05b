/* Gives every thread that the program starts an alternate signal stack. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

#include "preload/preload.h"

__attribute__((weak, visibility("default"))) void __asan_init(void);

struct start {
    union {
        void *(*posix)(void *);
        thrd_start_t iso;
    };
    void *argument;
};

static struct start *start_copy(struct start start)
{
    struct start *copy = malloc(sizeof *copy);
    if (copy)
        *copy = start;
    return copy;
}

/* Not inlined, so that its callers have no frame to keep and are gone from the thread's stack. */
static __attribute__((noinline)) struct start start_take(struct start *copy)
{
    struct start start = *copy;
    free(copy);
    /* AddressSanitizer gives out its own, and as a thread ends it unmaps whichever it finds. */
    if (!__asan_init)
        unspool_crash_attach_thread();
    return start;
}

static void *start_posix_thread(void *copy)
{
    struct start start = start_take(copy);
    return start.posix(start.argument);
}

static int start_iso_thread(void *copy)
{
    struct start start = start_take(copy);
    return start.iso(start.argument);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
INTERPOSED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*function)(void *), void *argument)
{
    static _Atomic(void *) next;
    __typeof__(pthread_create) *real = next_definition(&next, "pthread_create");
    struct start *copy = start_copy((struct start){.posix = function, .argument = argument});
    int error = copy ? real(thread, attributes, start_posix_thread, copy) : EAGAIN;
    if (error != 0)
        free(copy);
    return error;
}

INTERPOSED int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    static _Atomic(void *) next;
    __typeof__(thrd_create) *real = next_definition(&next, "thrd_create");
    struct start *copy = start_copy((struct start){.iso = function, .argument = argument});
    int result = copy ? real(thread, start_iso_thread, copy) : thrd_nomem;
    if (result != thrd_success)
        free(copy);
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
