/* Parts of a path. */
#ifndef UNSPOOL_BASE_PATH_H
#define UNSPOOL_BASE_PATH_H

#include <string.h>

/* Returns what follows the last slash. musl's basename is POSIX's, which may write to the path. */
static inline const char *path_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

#endif
