/* Prints whole stacks: an array of frames, or this thread's own. */
#include "runtime/listing.h"

#include "base/compiler.h"
#include "base/system.h"

struct listing listing_open(struct printer *printer, unsigned flags)
{
    bool fold = flags & UNSPOOL_PRINT_FOLD;
    return (struct listing){printer, fold ? pages_map(sizeof(struct digest)) : NULL, 0};
}

void listing_add(struct listing *listing, const unspool_frame *frame)
{
    if (listing->digest)
        digest_add(listing->digest, frame);
    else
        printer_frame(listing->printer, listing->count++, frame->lookup_address, frame->method);
}

void listing_close(struct listing *listing)
{
    if (!listing->digest)
        return;
    for (size_t i = 0; i < listing->digest->count; i++)
        digest_print_frame(listing->digest, i, listing->printer);
    pages_unmap(listing->digest, sizeof *listing->digest);
}

int unspool_format_frames(unspool_space *space, unspool_symbolizer *symbolizer,
                          const unspool_frame *frames, size_t count, unsigned flags,
                          unspool_line_handler *handler, void *data)
{
    if (!space || !handler || (count > 0 && !frames))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct printer printer;
    printer_open(&printer, space, symbolizer, flags, handler, data);
    struct listing listing = listing_open(&printer, flags);
    for (size_t i = 0; i < count; i++)
        listing_add(&listing, &frames[i]);
    listing_close(&listing);
    return printer_close(&printer);
}

int unspool_print_frames(int descriptor, unspool_space *space, unspool_symbolizer *symbolizer,
                         const unspool_frame *frames, size_t count, unsigned flags)
{
    return unspool_format_frames(space, symbolizer, frames, count, flags, line_write, &descriptor);
}

struct own_stack {
    unspool_cursor cursor; /* At the public function, which is not shown. */
    unsigned flags;
};

static void list_own_stack(struct printer *printer, void *data)
{
    struct own_stack *stack = data;
    struct listing listing = listing_open(printer, stack->flags);
    int stop;
    while ((stop = unspool_step(&stack->cursor)) > 0) {
        unspool_frame frame;
        unspool_cursor_frame(&stack->cursor, &frame);
        listing_add(&listing, &frame);
    }
    listing_close(&listing);
    printer_stop(printer, stop);
}

NOINLINE int unspool_print_stack(int descriptor, unsigned flags)
{
    struct own_stack stack = {.flags = flags};
    unspool_cursor_init(&stack.cursor);
    return printer_print(descriptor, flags, list_own_stack, &stack);
}

NOINLINE int unspool_stack_strings(unsigned flags, char ***lines)
{
    struct own_stack stack = {.flags = flags};
    unspool_cursor_init(&stack.cursor);
    return printer_strings(lines, flags, list_own_stack, &stack);
}
