/* What crash reports need of exception backtraces. */
#ifndef UNSPOOL_RUNTIME_RAISE_H
#define UNSPOOL_RUNTIME_RAISE_H

#include "symbol/print.h"

/* Prints this thread's backtrace, after `heading` unless that is NULL. An empty one prints nothing.
 * Async-signal-safe. */
void raise_print(struct printer *printer, const char *heading, unsigned flags);

#endif
