/* Shows the ring of last calls as text. */
#include "trace/ring.h"

#include "base/number.h"
#include "base/system.h"
#include "symbol/print.h"

#include <string.h>

enum {
    LABEL_MAX = 255
};

/* The string may have been freed or unloaded since it was noted, so it is read without faults. */
static bool read_label(uint64_t address, char label[LABEL_MAX + 1])
{
    size_t first = min_size(LABEL_MAX, SMALLEST_PAGE_SIZE - (size_t)(address % SMALLEST_PAGE_SIZE));
    memset(label, 0, LABEL_MAX + 1);
    if (unspool_space_read(unspool_space_local(), address, label, first) != 0)
        return false;
    if (first < LABEL_MAX && strlen(label) == first)
        unspool_space_read(unspool_space_local(), address + first, label + first,
                           LABEL_MAX - first);
    return true;
}

static void print_label(struct printer *printer, size_t number, const char *address)
{
    char label[LABEL_MAX + 1];
    struct text line = printer_begin_frame(printer, number);
    text_add_escaped(&line, read_label((uintptr_t)address, label) ? label : "???");
    printer_end(printer, &line);
}

void ring_print(struct printer *printer, void *unused)
{
    (void)unused;
    struct ring_view view = ring_view_take();
    if (printer->error == 0)
        printer->error = view.error;
    for (size_t age = 0; age < view.count; age++) {
        unspool_call call = ring_view_call(&view, age);
        if (call.function)
            printer_frame(printer, age, (uintptr_t)call.function, UNSPOOL_METHOD_CFI);
        else
            print_label(printer, age, call.label);
    }
}

int unspool_ring_print(int descriptor, unsigned flags)
{
    return printer_print(descriptor, flags, ring_print, NULL);
}
