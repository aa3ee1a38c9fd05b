/* Memory from the kernel, on which the arena and every container stand. Async-signal-safe. */
#ifndef UNSPOOL_BASE_PAGES_H
#define UNSPOOL_BASE_PAGES_H

#include <stddef.h>

/* No port has a smaller page, so memory is readable or not in units of at least this. */
enum {
    SMALLEST_PAGE_SIZE = 4096
};

/* Maps zeroed pages, which cost nothing until they are touched. Returns NULL on failure. */
void *pages_map(size_t size);

/* Maps the start of a file for reading. Returns NULL on failure. */
void *pages_map_file(int descriptor, size_t size);
/* The same, but writable. Writes go to private copies of the pages. */
void *pages_map_file_to_write(int descriptor, size_t size);
void pages_unmap(void *pages, size_t size);

/* Has the kernel back the whole pages of a range now, in one call, if it can. */
void pages_populate(void *start, size_t size);

/* Gives back the memory behind the whole pages of a range. The addresses stay valid: anonymous ones
 * then read as zero. */
void pages_discard(void *start, size_t size);

#endif
