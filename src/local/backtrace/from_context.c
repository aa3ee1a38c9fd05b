/* Backtraces from a signal's context. */
#include "local/backtrace/backtrace.h"

static void start_at_signal(unspool_cursor *cursor, const void *context)
{
    unspool_cursor_init_context(cursor, (void *)context, 0);
}

/* A context could hold anything. But if the chain of calls leads to it, it is as real as the frame
 * that is running, and the walk is one from the trampoline that leaves that first frame out. */
size_t unspool_backtrace_context(const void *context, void **pcs, size_t capacity, size_t skip,
                                 int *stop)
{
    struct fast_walk walk;
    walk.sought_context = context;
    int result = context ? local_seek_context_from_here(&walk) : UNSPOOL_ERROR_INVALID_ARGUMENT;
    walk.sought_context = NULL;
    struct walk_start start = {.start_cursor = start_at_signal, .origin = context, .skip = skip};
    if (result == FAST_LOOP_FOUND_CONTEXT && skip != SIZE_MAX) {
        uintptr_t trampoline_sp = walk.frame.sp;
        output_start(&walk.output, pcs, capacity, skip + 1);
        result = fast_loop_run(&walk);
        if (result != FAST_LOOP_NEEDS_CURSOR)
            return output_finish(&walk.output, result, stop);
        start.is_under_way = walk.frame.sp != trampoline_sp;
    }
    if (!start.is_under_way)
        output_start(&walk.output, pcs, capacity, skip);
    if (context)
        result = backtrace_with_cursor(&start, &walk);
    return output_finish(&walk.output, result, stop);
}
