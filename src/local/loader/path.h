/* The paths and files of this process's modules. */
#ifndef UNSPOOL_LOCAL_LOADER_PATH_H
#define UNSPOOL_LOCAL_LOADER_PATH_H

#include "space/space.h"

/* The backend's `find_path` and `locate_file`. */
const char *path_find(unspool_space *space, struct module *module);
bool path_locate_file(unspool_space *space, struct module *module, unsigned attempt,
                      struct text *path);

/* Hashes the string at `name`, which may be freed at any time. */
uint64_t path_fingerprint_name(uintptr_t name);

/* Hashes what tells a module's file from another with the same name. */
uint64_t path_fingerprint_file(struct module *module);

#endif
