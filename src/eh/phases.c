/* The search and cleanup phases, forced unwinding, and _Unwind_Backtrace. */
#include "base/compiler.h"
#include "eh/context.h"
#include "unspool/probe.h"

#include <stdlib.h>

/* Starts at the caller of the function that this is inlined into. Returns false if it cannot. */
static ALWAYS_INLINE bool start_at_caller(struct unwinding *unwinding)
{
    unspool_cursor_init(&unwinding->cursor);
    unwinding_start(unwinding);
    return unspool_step(&unwinding->cursor) > 0;
}

/* Code without unwind data ends a stack as the outermost frame does. Anything else is damage. */
static bool ends_stack(int stop)
{
    return stop == 0 || stop == UNSPOOL_ERROR_NO_UNWIND_DATA;
}

static int next_personality(struct unwinding *unwinding)
{
    int status = unspool_step(&unwinding->cursor);
    return status > 0 ? unwinding_find_personality(unwinding) : status;
}

static enum reason ask_personality(struct unwinding *unwinding, struct exception *exception,
                                   int actions)
{
    return unwinding->personality(ABI_VERSION, actions, exception->exception_class, exception,
                                  &unwinding->context);
}

static enum reason search_failure(int stop)
{
    return ends_stack(stop) ? REASON_END_OF_STACK : REASON_FATAL_PHASE1_ERROR;
}

/* Phase 1, from a frame that has a personality routine. */
static enum reason search(struct unwinding *unwinding, struct exception *exception)
{
    int status;
    do {
        enum reason reason = ask_personality(unwinding, exception, ACTION_SEARCH_PHASE);
        if (reason == REASON_HANDLER_FOUND)
            return reason;
        if (reason != REASON_CONTINUE_UNWIND)
            return REASON_FATAL_PHASE1_ERROR;
        status = next_personality(unwinding);
    } while (status > 0);
    return search_failure(status);
}

/* Phase 2, at one frame. Returns true if the frame has nothing to run, and false on failure. */
static bool pass_frame(struct unwinding *unwinding, struct exception *exception, int actions)
{
    enum reason reason = ask_personality(unwinding, exception, actions);
    if (reason == REASON_INSTALL_CONTEXT)
        unwinding_land(unwinding);
    return reason == REASON_CONTINUE_UNWIND;
}

/* Phase 2, up to the next landing pad. Returns only on failure. */
static enum reason clean_up(struct unwinding *unwinding, struct exception *exception)
{
    for (int status = unwinding_find_personality(unwinding); status > 0;
         status = next_personality(unwinding)) {
        bool is_handler = unwinding_identity(unwinding) == exception->handler;
        int actions = ACTION_CLEANUP_PHASE | (is_handler ? ACTION_HANDLER_FRAME : 0);
        if (!pass_frame(unwinding, exception, actions) || is_handler)
            break;
    }
    return REASON_FATAL_PHASE2_ERROR;
}

static enum reason raise_exception(struct unwinding *unwinding, struct exception *exception)
{
    int status = unwinding_find_personality(unwinding);
    if (status <= 0)
        return search_failure(status);
    /* Phase 2 has nothing to do in the frames up to here, so it need not walk them again. */
    unspool_cursor first = unwinding->cursor;
    enum reason reason = search(unwinding, exception);
    if (reason != REASON_HANDLER_FOUND)
        return reason;
    exception->stop = NULL;
    exception->handler = unwinding_identity(unwinding);
    unwinding->cursor = first;
    return clean_up(unwinding, exception);
}

static bool stop_allows(struct unwinding *unwinding, struct exception *exception, int actions)
{
    return exception->stop(ABI_VERSION, actions, exception->exception_class, exception,
                           &unwinding->context, exception->stop_argument) == REASON_NONE;
}

/* Forced unwinding, up to the next landing pad. The stop function sees every frame. */
static enum reason force(struct unwinding *unwinding, struct exception *exception)
{
    const int actions = ACTION_FORCE_UNWIND | ACTION_CLEANUP_PHASE;
    int status;
    do {
        if (unwinding_describe(unwinding) < 0 || !stop_allows(unwinding, exception, actions))
            return REASON_FATAL_PHASE2_ERROR;
        if (unwinding->personality && !pass_frame(unwinding, exception, actions))
            return REASON_FATAL_PHASE2_ERROR;
        status = unspool_step(&unwinding->cursor);
    } while (status > 0);
    if (!ends_stack(status))
        return REASON_FATAL_PHASE2_ERROR;
    unwinding_describe_end(unwinding);
    return stop_allows(unwinding, exception, actions | ACTION_END_OF_STACK)
               ? REASON_END_OF_STACK
               : REASON_FATAL_PHASE2_ERROR;
}

enum reason _Unwind_RaiseException(struct exception *exception)
{
    struct unwinding unwinding;
    unspool_trace_raise(exception, NULL);
    if (!start_at_caller(&unwinding))
        return REASON_FATAL_PHASE1_ERROR;
    return raise_exception(&unwinding, exception);
}

enum reason _Unwind_ForcedUnwind(struct exception *exception, stop_routine *stop, void *argument)
{
    struct unwinding unwinding;
    if (!stop || !start_at_caller(&unwinding))
        return REASON_FATAL_PHASE2_ERROR;
    exception->stop = stop;
    exception->stop_argument = argument;
    return force(&unwinding, exception);
}

void _Unwind_Resume(struct exception *exception)
{
    struct unwinding unwinding;
    if (start_at_caller(&unwinding))
        (exception->stop ? force : clean_up)(&unwinding, exception);
    /* The caller is a landing pad, which has no code after this call. */
    abort();
}

enum reason _Unwind_Resume_or_Rethrow(struct exception *exception)
{
    /* By name, so that a library that watches for raises sees this one too. */
    if (!exception->stop)
        return _Unwind_RaiseException(exception);
    _Unwind_Resume(exception);
}

void _Unwind_DeleteException(struct exception *exception)
{
    if (exception->cleanup)
        exception->cleanup(REASON_FOREIGN_EXCEPTION_CAUGHT, exception);
}

enum reason _Unwind_Backtrace(trace_routine *trace, void *argument)
{
    struct unwinding unwinding;
    if (!start_at_caller(&unwinding))
        return REASON_FATAL_PHASE1_ERROR;
    int status;
    do {
        if (unwinding_describe(&unwinding) < 0 ||
            trace(&unwinding.context, argument) != REASON_NONE)
            return REASON_FATAL_PHASE1_ERROR;
        status = unspool_step(&unwinding.cursor);
    } while (status > 0);
    if (status < 0)
        return search_failure(status);
    /* libgcc ends a whole stack with a pc of 0, and some callers drop the last frame unseen. */
    unwinding_describe_end(&unwinding);
    return trace(&unwinding.context, argument) == REASON_NONE ? REASON_END_OF_STACK
                                                              : REASON_FATAL_PHASE1_ERROR;
}
