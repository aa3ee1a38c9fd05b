/* What crash reports need of exception backtraces. */
#ifndef UNSPOOL_TRACE_EXCEPTION_H
#define UNSPOOL_TRACE_EXCEPTION_H

#include "print/print.h"

/* Prints this thread's backtrace, after `heading` unless that is NULL. An empty one prints nothing.
 * Async-signal-safe. */
void raise_print(struct printer *printer, const char *heading);

#endif
