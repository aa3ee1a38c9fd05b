/* A core as a source of bytes. One that is compressed, or comes through a pipe, cannot be read at
 * any offset, and which parts a walk needs is known only once all has gone by, since gcore writes
 * the notes last. So it goes to a temporary file, which has no name and has holes for zeros. */
#ifndef UNSPOOL_REMOTE_CORE_CORE_FILE_H
#define UNSPOOL_REMOTE_CORE_CORE_FILE_H

#include "base/source.h"
#include "unspool/space.h"

struct core_file {
    struct source source;
    int descriptor;  /* Or negative. */
    bool has_warned; /* That it is damaged or cut short. */
};

/* Opens any core. Returns 0 or a negative unspool_error. Close it either way. */
int core_file_open(struct core_file *file, const char *path, const unspool_space *space);
void core_file_close(struct core_file *file);

#endif
