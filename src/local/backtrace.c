/* Backtraces of this thread: the plain loop where it can, and a cursor where it must. */
#include "unspool/backtrace.h"

#include "local/local.h"
#include "local/plain.h"

/* A backtrace, with all that it takes to start it again. */
struct request {
    const struct capture *capture; /* If NULL, it starts from the context. */
    const void *context;
    size_t skip;
    struct output output;
};

static void start_cursor(const struct request *request, unspool_cursor *cursor)
{
    if (request->capture)
        local_start_cursor(cursor, request->capture);
    else
        unspool_cursor_init_context(cursor, (void *)request->context, 0);
}

static void rewind_output(struct request *request)
{
    request->output.skip = request->skip;
    output_advance(&request->output);
}

/* Brings the cursor to where the plain loop stopped. That loop tracks no other registers. */
static void catch_up(struct cursor *cursor, const struct plain_walk *walk)
{
    struct registers *registers = &cursor->registers;
    cursor->checked = walk->checked;
    cursor->memory.window = walk->window;
    if (registers->words[SLOT_SP] == walk->frame.sp)
        return;
    registers->known &= HOST_ARCH.constants;
    registers_set_value(registers, SLOT_PC, walk->frame.pc);
    registers_set_value(registers, SLOT_SP, walk->frame.sp);
    registers_set_value(registers, SLOT_FP, walk->frame.fp);
    cursor->provenance = (struct provenance){.method = UNSPOOL_METHOD_CFI};
    cursor->flags |= CURSOR_SPARSE;
}

/* Hands the frames from the cursor's on to the plain loop, if it can take them. */
static int run_from_cursor(struct cursor *cursor, struct output *output)
{
    uint64_t fp;
    if (cursor->provenance.is_interrupted || (cursor->flags & CURSOR_SP_IS_BOUND) ||
        registers_read(&cursor->registers, &cursor->memory, SLOT_FP, &fp) < 0)
        return PLAIN_NEEDS_CURSOR;
    const uint64_t *words = cursor->registers.words;
    struct plain_walk walk = {
        .frame = {(uintptr_t)words[SLOT_PC], (uintptr_t)words[SLOT_SP], (uintptr_t)fp},
        .window = cursor->memory.window,
        .checked = cursor->checked,
        .use = memory_module_use(&cursor->memory)};
    int result = plain_run(&walk, output);
    catch_up(cursor, &walk);
    return result;
}

/* Goes on from `walk`, or from the start if that is NULL. If a frame turns out to need a register
 * that the plain loop dropped, it starts again with the cursor alone. */
static NOINLINE int run_with_cursor(struct request *request, const struct plain_walk *walk)
{
    unspool_cursor cursor;
    struct cursor *own = cursor_of(&cursor);
    struct output *output = &request->output;
    bool may_drop_registers = true;
    start_cursor(request, &cursor);
    if (walk)
        catch_up(own, walk);
    while (output_make_room(output)) {
        *output->next++ = pointer_to(own->registers.words[SLOT_PC]);
        int result = unspool_step(&cursor);
        if (own->flags & CURSOR_WANTS_REGISTERS) {
            may_drop_registers = false;
            start_cursor(request, &cursor);
            rewind_output(request);
            continue;
        }
        if (result > 0 && may_drop_registers)
            result = run_from_cursor(own, output);
        if (result <= 0)
            return result;
    }
    return UNSPOOL_ERROR_TRUNCATED;
}

static size_t finish(const struct request *request, int result, int *stop)
{
    const struct output *output = &request->output;
    if (stop)
        *stop = result;
    return output->is_skipping ? 0 : (size_t)(output->next - output->pcs);
}

size_t local_backtrace(void **pcs, size_t capacity, size_t skip, int *stop,
                       const struct capture *capture)
{
    struct request request = {
        .capture = capture, .skip = skip, .output = {.pcs = pcs, .capacity = capacity}};
    rewind_output(&request);
    const uintptr_t *words = capture->words;
    struct plain_walk walk = {
        .frame = {words[SLOT_PC] & host_return_address_mask(), words[SLOT_SP], words[SLOT_FP]},
        .use = USE_LIVE_FRAME};
    int result = plain_run(&walk, &request.output);
    if (UNLIKELY(result == PLAIN_NEEDS_CURSOR))
        result = run_with_cursor(&request, &walk);
    return finish(&request, result, stop);
}

size_t unspool_backtrace_context(const void *context, void **pcs, size_t capacity, size_t skip,
                                 int *stop)
{
    struct request request = {
        .context = context, .skip = skip, .output = {.pcs = pcs, .capacity = capacity}};
    rewind_output(&request);
    return finish(&request,
                  context ? run_with_cursor(&request, NULL) : UNSPOOL_ERROR_INVALID_ARGUMENT, stop);
}
