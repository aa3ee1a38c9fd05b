/* Source lines, for a person at a terminal. Async-signal-safe. */
#ifndef UNSPOOL_PRINT_SOURCE_LINES_H
#define UNSPOOL_PRINT_SOURCE_LINES_H

#include "print/print.h"

/* Prints a few lines around the innermost call whose source file is there. After abort, that is the
 * program's own call and not libc's. */
void printer_source_lines(struct printer *printer, const struct fold *stack);

#endif
