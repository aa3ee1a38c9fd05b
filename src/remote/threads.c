/* A set of threads, once it has been taken, and the walks of them. */
#include "remote/threads.h"

struct unspool_threads *threads_create(unspool_space *space)
{
    struct arena arena = {0};
    struct unspool_threads *threads = arena_allocate(&arena, sizeof *threads);
    if (threads) {
        threads->space = space;
        threads->arena = arena;
    }
    return threads;
}

size_t unspool_threads_count(const unspool_threads *threads)
{
    return threads->list.count;
}

const unspool_thread *unspool_threads_get(const unspool_threads *threads, size_t index)
{
    return index < threads->list.count ? &thread_at(&threads->list, index)->description : NULL;
}

static void start_cursor(const unspool_threads *threads, struct thread *thread,
                         unspool_cursor *cursor)
{
    if (threads->start_own_cursor) {
        threads->start_own_cursor(threads, thread, cursor);
        return;
    }
    thread_state_start(&thread->state, threads->space, cursor);
    cursor_of(cursor)->memory.argument = thread;
}

void threads_rehearse_walk(const struct unspool_threads *threads, struct thread *thread)
{
    unspool_cursor cursor;
    start_cursor(threads, thread, &cursor);
    int stop = 1;
    if (threads->space->rehearse_scripts)
        stop = threads->space->rehearse_scripts(&cursor, thread->description.tid);
    while (stop > 0)
        stop = unspool_step(&cursor);
}

int unspool_cursor_init_thread(unspool_cursor *cursor, const unspool_threads *threads, size_t index)
{
    if (index >= threads->list.count)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct thread *thread = thread_at(&threads->list, index);
    if (!thread->description.error)
        start_cursor(threads, thread, cursor);
    return thread->description.error;
}
