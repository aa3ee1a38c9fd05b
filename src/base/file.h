/* A regular file as a source. Async-signal-safe. */
#ifndef UNSPOOL_BASE_FILE_H
#define UNSPOOL_BASE_FILE_H

#include "base/source.h"

/* Changes when a file is replaced or rewritten. */
struct file_stamp {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified; /* Nanoseconds. */
};

/* An open file holds a mapping, not a descriptor, which the program could close or run out of. The
 * kernel copies from the mapping, so truncation gives an error and no fault. Only a file too large
 * to map keeps its descriptor. A zeroed struct is closed. */
struct file {
    struct source source;
    struct file_stamp stamp;
    void *mapping;
    int descriptor; /* Meaningful if open with no mapping. */
};

/* Returns 0 or a negative unspool_error. Anything but a regular file is refused without waiting,
 * with UNSPOOL_ERROR_UNSUPPORTED. */
int file_open(struct file *file, const char *path);
void file_close(struct file *file);

/* These two return 0 or a negative unspool_error. */
int file_stamp_path(const char *path, struct file_stamp *stamp);
int file_stamp_descriptor(int descriptor, struct file_stamp *stamp);
bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b);

#endif
