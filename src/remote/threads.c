/* The public face of a set of threads. */
#include "remote/threads.h"

#include "base/options.h"
#include "remote/core.h"
#include "remote/process.h"

#include <stdlib.h>

static int share_core_threads(unspool_threads *threads, const struct core *core)
{
    threads->list = core->notes.threads;
    return threads->list.count > 0 ? 0 : UNSPOOL_ERROR_NO_PROCESS;
}

int unspool_threads_open(unspool_space *space, const unspool_threads_options *options,
                         unspool_threads **threads)
{
    *threads = NULL;
    struct process *process = process_of(space);
    const struct core *core = core_of(space);
    if (!process && !core)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    unspool_threads_options ours;
    int error = options_copy(&ours, sizeof ours, options);
    if (error)
        return error;
    unspool_threads *taken = calloc(1, sizeof *taken);
    if (!taken)
        return UNSPOOL_ERROR_NO_MEMORY;
    taken->space = space;
    if (process) {
        taken->next = process->captures;
        process->captures = taken;
    }
    error = process ? threads_capture(taken, process, &ours) : share_core_threads(taken, core);
    if (error) {
        unspool_threads_close(taken);
        return error;
    }
    *threads = taken;
    return 0;
}

void unspool_threads_close(unspool_threads *threads)
{
    if (!threads)
        return;
    struct process *process = process_of(threads->space);
    if (process) {
        unspool_threads **link = &process->captures;
        while (*link != threads)
            link = &(*link)->next;
        *link = threads->next;
    }
    for (size_t i = 0; i < threads->list.count; i++)
        ranges_clear(&thread_at(&threads->list, i)->pages);
    arena_release(&threads->arena);
    free(threads);
}

size_t unspool_threads_count(const unspool_threads *threads)
{
    return threads->list.count;
}

const unspool_thread *unspool_threads_get(const unspool_threads *threads, size_t index)
{
    return index < threads->list.count ? &thread_at(&threads->list, index)->description : NULL;
}

int unspool_cursor_init_thread(unspool_cursor *cursor, const unspool_threads *threads, size_t index)
{
    if (index >= threads->list.count)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct thread *thread = thread_at(&threads->list, index);
    if (thread->description.error)
        return thread->description.error;
    thread_state_start(&thread->state, threads->space, cursor);
    unspool_cursor_set_argument(cursor, thread);
    return 0;
}
