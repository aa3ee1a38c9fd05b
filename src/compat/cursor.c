/* Starting, stepping and resuming a cursor. */
#include "compat/adapter.h"
#include "compat/translate.h"
#include "unspool/backtrace.h"

static ALWAYS_INLINE int start_local(struct compat_cursor *cursor, unw_context_t *context,
                                     int flags)
{
    if (flags != 0 && flags != UNW_INIT_SIGNAL_FRAME)
        return -UNW_EINVAL;
    cursor->flags = 0;
    cursor->argument = context;
    int result = compat_start_cursor(&cursor->core, context, flags == UNW_INIT_SIGNAL_FRAME);
    return LIKELY(result == 0) ? 0 : translate_error(result);
}

int unw_init_local(unw_cursor_t *cursor, unw_context_t *context)
{
    return start_local(cursor_of(cursor), context, 0);
}
LOCAL_TWIN(init_local);

int unw_init_local2(unw_cursor_t *cursor, unw_context_t *context, int flags)
{
    return start_local(cursor_of(cursor), context, flags);
}
LOCAL_TWIN(init_local2);

/* Turns a result of unspool_step that is 0 or an error into unw_step's. */
static NOINLINE int stop(struct compat_cursor *cursor, int result)
{
    if (result == 0)
        cursor->flags |= CURSOR_ENDED;
    return translate_error(result);
}

static NOINLINE int step_with_flags(struct compat_cursor *cursor)
{
    if (cursor->flags & CURSOR_ENDED)
        return 0;
    cursor->flags &= ~(unsigned)(CURSOR_DESCRIBED | CURSOR_REDIRECTED);

    bool bridged = (cursor->flags & (CURSOR_REMOTE | CURSOR_DIRECT)) == CURSOR_REMOTE;
    cursor_lock(cursor);
    if (bridged)
        cursor->space->told_to_stop = false;
    int result = unspool_step(&cursor->core);
    bool is_told_to_stop = bridged && result < 0 && cursor->space->told_to_stop;
    cursor_unlock(cursor);
    if (is_told_to_stop)
        return -UNW_ESTOPUNWIND;
    return result > 0 ? result : stop(cursor, result);
}

int unw_step(unw_cursor_t *opaque)
{
    struct compat_cursor *cursor = cursor_of(opaque);
    if (UNLIKELY(cursor->flags != 0))
        return step_with_flags(cursor);
    int result = unspool_step(&cursor->core);
    return LIKELY(result > 0) ? result : stop(cursor, result);
}
LOCAL_TWIN(step);

int unw_is_signal_frame(unw_cursor_t *opaque)
{
    struct compat_cursor *cursor = cursor_of(opaque);
    if (compat_habits.marks_interrupted_frame && !(cursor->flags & CURSOR_DESCRIBED)) {
        unspool_frame frame;
        cursor_lock(cursor);
        unspool_cursor_frame(&cursor->core, &frame);
        cursor_unlock(cursor);
        return frame.interrupted && frame.method != UNSPOOL_METHOD_START;
    }

    cursor_lock(cursor);
    bool is_trampoline = unspool_cursor_is_trampoline(&cursor->core);
    cursor_unlock(cursor);
    return is_trampoline;
}
LOCAL_TWIN(is_signal_frame);

/* Gives the thread every integer register that the frame has. */
static int install_registers(const struct compat_cursor *cursor, const unspool_cursor *frame)
{
    unw_addr_space_t space = cursor->space;
    for (unw_regnum_t number = 0; number <= UNW_REG_LAST; number++) {
        unw_word_t value;
        if (compat_registers[number].kind != COMPAT_INTEGER ||
            translate_integer(frame, number, &value) < 0)
            continue;
        if (space->accessors.access_reg(space, number, &value, true, cursor->argument) != 0)
            return -UNW_EBADREG;
    }
    return 0;
}

int unw_resume(unw_cursor_t *opaque)
{
    struct compat_cursor *cursor = cursor_of(opaque);
    if (cursor->flags & CURSOR_ENDED)
        return -UNW_EINVALIDIP;

    unspool_cursor frame = cursor->core;
    if ((cursor->flags & CURSOR_REDIRECTED) && cursor->pushed_arguments != 0)
        unspool_cursor_set_register(&frame, UNSPOOL_REGISTER_SP,
                                    unspool_cursor_sp(&frame) + cursor->pushed_arguments);
    if (!(cursor->flags & CURSOR_REMOTE))
        return translate_error(unspool_cursor_resume(&frame, 0));

    unw_addr_space_t space = cursor->space;
    if (!space->accessors.resume)
        return -UNW_EINVAL;
    cursor_lock(cursor);
    int result = install_registers(cursor, &frame);
    cursor_unlock(cursor);
    return result < 0 ? result : space->accessors.resume(space, opaque, cursor->argument);
}
LOCAL_TWIN(resume);

static NOINLINE int backtrace_from(unw_context_t *context, int flags, void **pcs, int capacity)
{
    struct compat_cursor cursor;
    if (start_local(&cursor, context, flags) < 0)
        return 0;

    int count = 0;
    do
        pcs[count++] = (void *)(uintptr_t)unspool_cursor_pc(&cursor.core);
    while (count < capacity && unspool_step(&cursor.core) > 0);
    return count;
}

int unw_backtrace2(void **pcs, int capacity, unw_context_t *context, int flags)
{
    if (capacity <= 0)
        return 0;
    if (context)
        return backtrace_from(context, flags, pcs, capacity);

    /* The result is volatile so that no tail call takes away the frame that is skipped. */
    volatile size_t count = unspool_backtrace(pcs, (size_t)capacity, 1, NULL);
    return (int)count;
}
