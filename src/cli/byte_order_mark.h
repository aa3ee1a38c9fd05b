/* The mark that Windows programs put before text in UTF-8. */
#ifndef UNSPOOL_CLI_BYTE_ORDER_MARK_H
#define UNSPOOL_CLI_BYTE_ORDER_MARK_H

#include <string.h>

/* Returns the length of the mark that `length` bytes start with, or 0. */
static inline size_t byte_order_mark_length(const char *bytes, size_t length)
{
    static const char mark[] = "\xef\xbb\xbf";
    return length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

#endif
