/* Shows the ring of last calls as text. */
#include "trace/ring.h"

#include "print/print.h"

#include <string.h>

enum {
    LABEL_MAX = 255
};

static void print_label(struct printer *printer, size_t number, const char *address)
{
    char label[LABEL_MAX + 1];
    struct text line = printer_begin_frame(printer, number);
    /* The string may have been freed or unloaded since it was noted. */
    long length =
        unspool_space_read_string(printer->space, (uintptr_t)address, label, sizeof label);
    text_add_escaped(&line, length >= 0 ? label : "???");
    printer_end(printer, &line);
}

void ring_print(struct printer *printer, void *unused)
{
    (void)unused;
    struct ring_view view = ring_view_take();
    if (printer->error == 0)
        printer->error = view.error;
    for (size_t age = 0; (printer->flags & UNSPOOL_PRINT_RAW) && age < view.count; age++) {
        unspool_frame frame = {.lookup_address = (uintptr_t)ring_view_call(&view, age).function};
        printer_module(printer, &frame);
    }
    for (size_t age = 0; age < view.count; age++) {
        unspool_call call = ring_view_call(&view, age);
        unspool_frame frame = {.lookup_address = (uintptr_t)call.function};
        if (call.function)
            printer_frame(printer, age, &frame);
        else
            print_label(printer, age, call.label);
    }
}

int unspool_ring_print(int descriptor, unsigned flags)
{
    return printer_print(descriptor, flags, ring_print, NULL);
}
