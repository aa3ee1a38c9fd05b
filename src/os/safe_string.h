/* Strings of this process that may be freed or overwritten at any time, read through the kernel.
 * Async-signal-safe. */
#ifndef UNSPOOL_OS_SAFE_STRING_H
#define UNSPOOL_OS_SAFE_STRING_H

#include "base/text.h"

/* Adds as much of a string as can be read and fits. A null one is empty. */
void safe_read_string(struct text *text, uintptr_t string);

#endif
