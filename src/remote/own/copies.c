/* Copies the stacks of this process's threads, so that they can be walked after they run again.
 *
 * A signal handler or a fiber can lead a walk to any memory. So each thread is walked once while it
 * is at rest, and the pages that this walk reads are the ones that are kept. */
#include "remote/own/own_threads.h"

#include "base/container/map.h"
#include "os/safe_read.h"
#include "os/system.h"
#include "remote/frame_search.h"

#include <errno.h>
#include <sys/prctl.h>

struct stack_copy {
    struct window_source source;
    struct map pages;  /* By address. */
    bool is_suspended; /* The first pc is a return address. */
};

static int find_page(struct window_source *source, uint64_t address, struct window *window)
{
    struct stack_copy *copy = CONTAINER_OF(source, struct stack_copy, source);
    const uint64_t start = align_down(address, SMALLEST_PAGE_SIZE);
    uint8_t *page = map_get(&copy->pages, start);
    if (!page) {
        if (!source->arena || copy->pages.count >= THREAD_PAGES_LIMIT)
            return UNSPOOL_ERROR_END_OF_SNAPSHOT;
        page = arena_allocate(source->arena, SMALLEST_PAGE_SIZE);
        int error = page ? safe_read(start, page, SMALLEST_PAGE_SIZE) : UNSPOOL_ERROR_NO_MEMORY;
        if (error)
            return error;
        if (!map_put(&copy->pages, start, page, source->arena))
            return UNSPOOL_ERROR_NO_MEMORY;
    }
    *window = (struct window){start, SMALLEST_PAGE_SIZE, page};
    return 0;
}

static void start_cursor(const struct unspool_threads *threads, const struct thread *thread,
                         unspool_cursor *cursor)
{
    struct stack_copy *copy = thread->findings;
    cursor_start(cursor_of(cursor), threads->space, copy->is_suspended);
    cursor_of(cursor)->registers = thread->state.registers;
    unspool_cursor_set_stack(cursor, 0, NULL, 0);
    cursor_of(cursor)->memory.argument = &copy->source;
}

static int copy_stack(void *is_suspended, struct unspool_threads *threads, struct thread *thread)
{
    struct stack_copy *copy = arena_allocate(&threads->arena, sizeof *copy);
    if (!copy)
        return UNSPOOL_ERROR_NO_MEMORY;
    *copy = (struct stack_copy){.source = {.find = find_page, .arena = &threads->arena},
                                .is_suspended = *(bool *)is_suspended};
    thread->findings = copy;
    threads_rehearse_walk(threads, thread);
    copy->source.arena = NULL;
    return 0;
}

static int add_calling_thread(struct unspool_threads *threads, unspool_cursor *cursor)
{
    struct thread *thread = vector_add(&threads->list, sizeof *thread, &threads->arena);
    if (!thread)
        return UNSPOOL_ERROR_NO_MEMORY;
    *thread = (struct thread){.description.tid = system_thread_id()};
    system_call(SYS_prctl, PR_GET_NAME, thread->description.name);
    /* Some registers are saved in frames of ours, which are about to end. */
    struct cursor *own = cursor_of(cursor);
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        uint64_t value;
        if (registers_read(&own->registers, &own->memory, slot, &value) == 0)
            registers_set_value(&thread->state.registers, slot, value);
    }
    return copy_stack(&(bool){true}, threads, thread);
}

int own_threads_open(const unspool_threads_options *options, unspool_cursor *caller,
                     unspool_threads **opened)
{
    struct unspool_threads *threads = threads_create(unspool_cursor_space(caller));
    if (!threads)
        return UNSPOOL_ERROR_NO_MEMORY;
    threads->start_own_cursor = start_cursor;
    threads->space->search_for_caller = frame_search;
    const struct own_threads_job job = {threads, *options, copy_stack, &(bool){false}};
    const bool is_only_caller = options->only_thread == system_thread_id();
    const int saved_errno = errno;
    const uint64_t mask = system_block_signals();
    int error = !options->only_thread || is_only_caller ? add_calling_thread(threads, caller) : 0;
    if (!error && !is_only_caller)
        error = own_threads_visit(&job);
    system_restore_signals(mask);
    errno = saved_errno;
    if (!error && threads->list.count == 0)
        error = UNSPOOL_ERROR_NO_PROCESS;
    if (error)
        arena_release(&threads->arena);
    else
        *opened = threads;
    return error;
}
