/* Lists a directory with no allocation, which readdir needs. Async-signal-safe. */
#ifndef UNSPOOL_OS_DIRECTORY_H
#define UNSPOOL_OS_DIRECTORY_H

#include <stddef.h>

/* A result other than 0 ends the listing. */
typedef int directory_visitor(void *data, const char *name);

/* Visits each name, "." and ".." too, reading through `buffer`. Returns 0, the visitor's result, or
 * a negative unspool_error if the directory cannot be opened. */
int directory_list(const char *path, void *buffer, size_t size, directory_visitor *visitor,
                   void *data);

#endif
