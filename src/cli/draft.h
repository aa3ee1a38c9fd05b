/* A stream that writes to a string on the heap. glibc's open_memstream will not do: when it cannot
 * grow, it drops bytes and reports no error. */
#ifndef UNSPOOL_CLI_DRAFT_H
#define UNSPOOL_CLI_DRAFT_H

#include <stdbool.h>
#include <stdio.h>

/* It must not move while it is open. */
struct draft {
    FILE *stream;
    char *bytes;
    size_t size;
    size_t capacity;
    bool has_failed;
};

/* Returns the draft's stream, or NULL if memory has run out. */
FILE *draft_open(struct draft *draft);

/* Returns all that was written, for the caller to free, or NULL if memory ran out. */
char *draft_close(struct draft *draft);

#endif
