/* Numbers the frames of one stack, and prints them as they come or, with UNSPOOL_PRINT_FOLD, folded
 * at the end. Async-signal-safe. */
#ifndef UNSPOOL_PRINT_STACK_H
#define UNSPOOL_PRINT_STACK_H

#include "print/print.h"

/* Prints the modules of stored frames, if the printer is raw. Call it before the first heading. */
void printer_stack_modules(struct printer *printer, const struct stored_frame *frames,
                           size_t count);

/* Prints stored frames, numbered from 0. */
void printer_stack(struct printer *printer, const struct stored_frame *frames, size_t count);

#endif
