/* Backtraces of this thread: the plain loop where it can, and a cursor where it must. */
#include "unspool/backtrace.h"

#include "local/local.h"
#include "local/plain.h"
#include "local/stack.h"

/* All that it takes to start a backtrace again. */
struct origin {
    const struct capture *capture; /* If NULL, it starts from the context. */
    const void *context;
    size_t skip;
};

static void start_cursor(const struct origin *origin, unspool_cursor *cursor)
{
    if (origin->capture)
        local_start_cursor(cursor, origin->capture);
    else
        unspool_cursor_init_context(cursor, (void *)origin->context, 0);
}

/* Brings the cursor to where the plain loop stopped. That loop tracks no other registers. */
static void catch_up(struct cursor *cursor, const struct plain_walk *walk)
{
    struct registers *registers = &cursor->registers;
    cursor->checked = walk->checked;
    if (registers->words[SLOT_SP] == walk->frame.sp)
        return;
    cursor->memory.window = window_in_place(walk->bounds.low, walk->bounds.top - walk->bounds.low);
    registers->known &= HOST_ARCH.constants;
    registers_set_value(registers, SLOT_PC, walk->frame.pc);
    registers_set_value(registers, SLOT_SP, walk->frame.sp);
    if (walk->frame.fp_slot)
        registers_set_address(registers, SLOT_FP, walk->frame.fp_slot);
    else
        registers_set_value(registers, SLOT_FP, walk->frame.fp);
    cursor->provenance = (struct provenance){.method = UNSPOOL_METHOD_CFI};
    cursor->flags |= CURSOR_SPARSE;
}

/* Hands the frames from the cursor's on to the plain loop, if it can take them. */
static int run_from_cursor(struct cursor *cursor, struct plain_walk *walk)
{
    const struct window *window = &cursor->memory.window;
    const uint64_t *words = cursor->registers.words;
    uint64_t fp;
    if (cursor->provenance.is_interrupted || (cursor->flags & CURSOR_SP_IS_BOUND) ||
        registers_read(&cursor->registers, &cursor->memory, SLOT_FP, &fp) < 0)
        return PLAIN_NEEDS_CURSOR;
    walk->frame = (struct plain_frame){(uintptr_t)words[SLOT_PC], (uintptr_t)words[SLOT_SP],
                                       (uintptr_t)fp, 0};
    walk->bounds =
        (struct stack_bounds){(uintptr_t)window->base, (uintptr_t)window->base + window->length};
    walk->checked = cursor->checked;
    walk->use = memory_module_use(&cursor->memory);
    int result = plain_run(walk);
    if (result == PLAIN_NEEDS_CURSOR)
        catch_up(cursor, walk);
    return result;
}

/* Goes on from where the plain loop has got to, if it has begun. If a frame turns out to need a
 * register that the loop dropped, it starts again with the cursor alone. */
static NOINLINE int run_with_cursor(const struct origin *origin, struct plain_walk *walk)
{
    unspool_cursor cursor;
    struct cursor *own = cursor_of(&cursor);
    struct output *output = &walk->output;
    bool may_drop_registers = true;
    start_cursor(origin, &cursor);
    if (origin->capture)
        catch_up(own, walk);
    while (output_make_room(output)) {
        *output->next++ = pointer_to(own->registers.words[SLOT_PC]);
        int result = unspool_step(&cursor);
        if (own->flags & CURSOR_WANTS_REGISTERS) {
            may_drop_registers = false;
            start_cursor(origin, &cursor);
            output_start(output, output->pcs, output->capacity, origin->skip);
            continue;
        }
        if (result > 0 && may_drop_registers)
            result = run_from_cursor(own, walk);
        if (result <= 0)
            return result;
    }
    return UNSPOOL_ERROR_TRUNCATED;
}

static ALWAYS_INLINE size_t finish(const struct output *output, int result, int *stop)
{
    if (stop)
        *stop = result;
    return output->is_skipping ? 0 : (size_t)(output->next - output->pcs);
}

size_t local_backtrace(void **pcs, size_t capacity, size_t skip, int *stop,
                       const struct capture *capture)
{
    /* The stub has just stored these one by one. A wider load would have to wait for the cache. */
    const volatile uintptr_t *words = capture->words;
    struct plain_walk walk;
    walk.frame.pc = words[SLOT_PC] & host_return_address_mask();
    walk.frame.sp = words[SLOT_SP];
    walk.frame.fp = words[SLOT_FP];
    walk.frame.fp_slot = 0;
    walk.bounds = (struct stack_bounds){0};
    walk.checked.floor = 0;
    walk.use = USE_LIVE_FRAME;
    output_start(&walk.output, pcs, capacity, skip);
    int result = plain_run(&walk);
    if (UNLIKELY(result == PLAIN_NEEDS_CURSOR))
        result = run_with_cursor(&(struct origin){.capture = capture, .skip = skip}, &walk);
    return finish(&walk.output, result, stop);
}

size_t unspool_backtrace_context(const void *context, void **pcs, size_t capacity, size_t skip,
                                 int *stop)
{
    struct plain_walk walk;
    output_start(&walk.output, pcs, capacity, skip);
    int result = context
                     ? run_with_cursor(&(struct origin){.context = context, .skip = skip}, &walk)
                     : UNSPOOL_ERROR_INVALID_ARGUMENT;
    return finish(&walk.output, result, stop);
}
