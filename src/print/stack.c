/* Prints whole stacks: an array of frames, or this thread's own. */
#include "print/stack.h"

#include "base/compiler.h"
#include "script/registry.h"

struct stack_printer {
    struct printer *printer;
    struct fold *fold; /* NULL unless folding. */
    bool hides_plumbing;
    uint64_t count;
};

/* Where there is no memory to fold in, every frame is printed. */
static struct stack_printer stack_printer_open(struct printer *printer)
{
    struct stack_printer stack = {.printer = printer};
    /* A program with no runtime may have filled in its own frames, and left `plumbing` unset. */
    stack.hides_plumbing =
        !(printer->flags & UNSPOOL_PRINT_PLUMBING) && script_registry_of(printer->space);
    if ((printer->flags & UNSPOOL_PRINT_FOLD) && printer->workspace) {
        stack.fold = &printer->workspace->fold;
        fold_clear(stack.fold);
    }
    return stack;
}

static int stack_printer_add(void *data, const unspool_frame *frame)
{
    struct stack_printer *stack = data;
    if (stack->hides_plumbing && frame->plumbing)
        return 0;
    if (stack->fold)
        fold_add(stack->fold, frame);
    else
        printer_frame(stack->printer, stack->count++, frame);
    return stack->printer->error;
}

static void stack_printer_close(const struct stack_printer *stack)
{
    for (size_t i = 0; stack->fold && i < stack->fold->count; i++)
        fold_print_frame(stack->fold, i, stack->printer);
}

void printer_stack_modules(struct printer *printer, const struct stored_frame *frames, size_t count)
{
    for (size_t i = 0; (printer->flags & UNSPOOL_PRINT_RAW) && i < count; i++) {
        unspool_frame frame = frame_restore(&frames[i]);
        printer_module(printer, &frame);
    }
}

void printer_stack(struct printer *printer, const struct stored_frame *frames, size_t count)
{
    struct stack_printer stack = stack_printer_open(printer);
    for (size_t i = 0; i < count; i++) {
        unspool_frame frame = frame_restore(&frames[i]);
        stack_printer_add(&stack, &frame);
    }
    stack_printer_close(&stack);
}

int unspool_format_frames(unspool_space *space, unspool_symbolizer *symbolizer,
                          const unspool_frame *frames, size_t count, unsigned flags,
                          unspool_line_handler *handler, void *data)
{
    if (!space || !handler || (count > 0 && !frames) || !print_flags_are_valid(flags))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct printer printer;
    printer_open(&printer, space, symbolizer, flags, handler, data);
    for (size_t i = 0; (flags & UNSPOOL_PRINT_RAW) && i < count; i++)
        printer_module(&printer, &frames[i]);
    struct stack_printer stack = stack_printer_open(&printer);
    for (size_t i = 0; i < count; i++)
        stack_printer_add(&stack, &frames[i]);
    stack_printer_close(&stack);
    return printer_close(&printer);
}

int unspool_print_frames(int descriptor, unspool_space *space, unspool_symbolizer *symbolizer,
                         const unspool_frame *frames, size_t count, unsigned flags)
{
    return unspool_format_frames(space, symbolizer, frames, count, flags, line_write, &descriptor);
}

static NOINLINE void list_own_modules(struct printer *printer, const unspool_cursor *start)
{
    unspool_cursor cursor = *start;
    do {
        unspool_frame frame;
        unspool_cursor_frame(&cursor, &frame);
        printer_module(printer, &frame);
    } while (unspool_step(&cursor) > 0);
}

/* The cursor is at the public function, which is not shown. */
static void list_own_stack(struct printer *printer, void *cursor)
{
    int stop = unspool_step(cursor);
    if (stop > 0) {
        if (printer->flags & UNSPOOL_PRINT_RAW)
            list_own_modules(printer, cursor);
        struct stack_printer stack = stack_printer_open(printer);
        stop = unspool_walk(cursor, 0, stack_printer_add, &stack);
        stack_printer_close(&stack);
    }
    printer_stop(printer, stop);
}

NOINLINE int unspool_print_stack(int descriptor, unsigned flags)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    return printer_print(descriptor, flags, list_own_stack, &cursor);
}

NOINLINE int unspool_stack_strings(unsigned flags, char ***lines)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    return printer_strings(lines, flags, list_own_stack, &cursor);
}
