/* Takes the threads of this process, of another or of a core, and lets them go. */
#include "remote/threads.h"
#include "base/options.h"
#include "remote/core/core.h"
#include "remote/own/own_threads.h"
#include "remote/process/process.h"

static int share_core_threads(unspool_threads *threads, const struct core *core)
{
    threads->list = core->notes.threads;
    return threads->list.count > 0 ? 0 : UNSPOOL_ERROR_NO_PROCESS;
}

static int copy_options(unspool_threads_options *ours, const unspool_threads_options *options)
{
    int error = options_copy(ours, sizeof *ours, options);
    if (error)
        return error;
    if (ours->timeout_ms == 0)
        ours->timeout_ms = THREADS_DEFAULT_TIMEOUT_MS;
    const unsigned known =
        UNSPOOL_THREADS_NO_HELPER | UNSPOOL_THREADS_MAY_INTERRUPT | UNSPOOL_THREADS_SAME_CODE;
    return ours->flags & ~known ? UNSPOOL_ERROR_INVALID_ARGUMENT : 0;
}

NOINLINE int unspool_threads_open(unspool_space *space, const unspool_threads_options *options,
                                  unspool_threads **threads)
{
    *threads = NULL;
    unspool_threads_options ours;
    int error = copy_options(&ours, options);
    if (error)
        return error;
    if (space && space->is_local) {
        unspool_cursor caller;
        unspool_cursor_init(&caller);
        unspool_step(&caller);
        return own_threads_open(&ours, &caller, threads);
    }
    struct process *process = process_of(space);
    const struct core *core = core_of(space);
    if (!process && !core)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    unspool_threads *taken = threads_create(space);
    if (!taken)
        return UNSPOOL_ERROR_NO_MEMORY;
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
}
