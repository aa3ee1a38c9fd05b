/* Strings of this process that may be freed or overwritten at any time, read through the kernel.
 * Async-signal-safe. */
#ifndef UNSPOOL_BASE_PEEK_STRING_H
#define UNSPOOL_BASE_PEEK_STRING_H

#include "base/text.h"

/* It divides every page size, so no piece crosses into a page that the string does not. */
enum {
    STRING_PIECE_SIZE = 128
};

/* Reads the next piece of a string. Returns its length, and sets `*string` to 0 after the last. */
size_t peek_piece(uintptr_t *string, char piece[STRING_PIECE_SIZE]);

/* Adds as much of a string as can be read and fits. A null one is empty. */
void peek_string(struct text *text, uintptr_t string);

#endif
