/* Backtraces of this thread: the fast loop where it can, and a cursor where it must. */
#include "local/backtrace/backtrace.h"

#include "local/local.h"
#include "local/stack/trust.h"
#include "walk/step.h"

/* How far below a handler's signal frame its call of unspool_backtrace_context is looked for. */
enum {
    HANDLER_FRAMES_LIMIT = 16
};

/* Brings the cursor to where the fast loop stopped. That loop tracks no other registers. */
static COLD void catch_up(struct cursor *cursor, const struct fast_walk *walk)
{
    struct registers *registers = &cursor->registers;
    cursor->checked = walk->checked;
    if (registers->words[SLOT_SP] == walk->frame.sp && registers->words[SLOT_PC] == walk->frame.pc)
        return;
    if (!walk->is_live)
        memory_distrust(&cursor->memory, 0);
    cursor->memory.window = window_in_place(walk->bounds.low, walk->bounds.top - walk->bounds.low);
    registers->known &= HOST_ARCH.constants;
    registers->pc_address = 0;
    registers_set_value(registers, SLOT_PC, walk->frame.pc);
    registers_set_value(registers, SLOT_SP, walk->frame.sp);
    if (walk->frame.fp_slot)
        registers_set_address(registers, SLOT_FP, walk->frame.fp_slot);
    else
        registers_set_value(registers, SLOT_FP, walk->frame.fp);
    cursor->provenance = (struct provenance){.method = UNSPOOL_METHOD_CFI};
    cursor->flags |= CURSOR_SPARSE;
}

/* Hands the frames from the cursor's on to the fast loop, if it can take them. */
static int run_from_cursor(struct cursor *cursor, struct fast_walk *walk)
{
    const struct registers *registers = &cursor->registers;
    const struct window *window = &cursor->memory.window;
    bool is_fp_saved = registers->in_memory & SLOT_BIT(SLOT_FP);
    uintptr_t fp = (uintptr_t)registers->words[SLOT_FP];
    if (cursor->provenance.is_interrupted || (cursor->flags & CURSOR_SP_IS_BOUND) ||
        !(registers->known & SLOT_BIT(SLOT_FP)) || (is_fp_saved && fp == 0) ||
        window->length < WORD_SIZE || !window_holds(window, registers->words[SLOT_SP], 0))
        return FAST_LOOP_NEEDS_CURSOR;
    walk->frame =
        (struct plain_frame){(uintptr_t)registers->words[SLOT_PC],
                             (uintptr_t)registers->words[SLOT_SP], fp, is_fp_saved ? fp : 0};
    walk->bounds = bounds_of(window);
    walk->is_live = cursor->memory.is_live;
    walk->checked = cursor->checked;
    walk->is_under_cursor = true;
    int result = fast_loop_run(walk);
    if (result == FAST_LOOP_NEEDS_CURSOR)
        catch_up(cursor, walk);
    return result;
}

NOINLINE COLD int backtrace_with_cursor(const struct walk_start *start, struct fast_walk *walk)
{
    unspool_cursor cursor;
    struct cursor *own = cursor_of(&cursor);
    struct output *output = &walk->output;
    bool may_drop_registers = true;
    start->start_cursor(&cursor, start->origin);
    if (start->is_under_way)
        catch_up(own, walk);
    while (output_make_room(output)) {
        *output->next++ = pointer_to(own->registers.words[SLOT_PC]);
        int result = step_in_general(own);
        if (own->flags & CURSOR_WANTS_REGISTERS) {
            may_drop_registers = false;
            start->start_cursor(&cursor, start->origin);
            output_start(output, output->pcs, output->capacity, start->skip);
            continue;
        }
        if (result > 0 && may_drop_registers)
            result = run_from_cursor(own, walk);
        if (result <= 0)
            return result;
    }
    return UNSPOOL_ERROR_TRUNCATED;
}

static ALWAYS_INLINE void start_walk(struct fast_walk *walk, const struct capture *capture)
{
    /* The stub has just stored these one by one. A wider load would have to wait for the cache. */
    const volatile uintptr_t *words = capture->words;
    uintptr_t sp = words[SLOT_SP];
    walk->frame.pc = words[SLOT_PC] & host_return_address_mask();
    walk->frame.sp = sp;
    walk->frame.fp = words[SLOT_FP];
    walk->frame.fp_slot = 0;
    walk->is_live = true;
    walk->has_changed_stack = walk->is_under_cursor = false;
    walk->sought_context = NULL;
    walk->checked.floor = 0;
    struct window window;
    if (UNLIKELY(!stack_find_known(sp, &window)))
        window = stack_find_running(sp);
    walk->bounds = bounds_of(&window);
}

static void start_at_capture(unspool_cursor *cursor, const void *capture)
{
    local_start_cursor(cursor, capture);
}

size_t local_backtrace(void **pcs, size_t capacity, size_t skip, int *stop,
                       const struct capture *capture)
{
    /* Beside the walk, these need no registers, which would each take a push and a pop. */
    struct {
        struct fast_walk walk;
        struct walk_start start;
        int *stop;
    } call;
    call.start.origin = capture;
    call.start.skip = skip;
    call.stop = stop;
    output_start(&call.walk.output, pcs, capacity, skip);
    start_walk(&call.walk, capture);
    int result = fast_loop_run(&call.walk);
    if (UNLIKELY(result == FAST_LOOP_NEEDS_CURSOR)) {
        call.start.start_cursor = start_at_capture;
        call.start.is_under_way = true;
        result = backtrace_with_cursor(&call.start, &call.walk);
    }
    return output_finish(&call.walk.output, result, call.stop);
}

/* Walks from the running frame to the signal frame that holds `walk->sought_context`. */
int local_seek_context(struct fast_walk *walk, const struct capture *capture)
{
    const void *context = walk->sought_context;
    void *passed[HANDLER_FRAMES_LIMIT];
    start_walk(walk, capture);
    walk->sought_context = context;
    output_start(&walk->output, passed, COUNT_OF(passed), 0);
    int result = fast_loop_run_without_memo(walk);
    output_start(&walk->output, NULL, 0, 0);
    return result;
}
