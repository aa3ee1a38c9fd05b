/* Files that several spaces have mapped, each as an address space of its own, so that its tables
 * are read once and its rules are cached by offset. */
#ifndef UNSPOOL_REMOTE_FILE_SET_H
#define UNSPOOL_REMOTE_FILE_SET_H

#include "space/space.h"
#include "unspool/remote.h"

/* Points a module that has just been described at its file in the set. If that fails, the module
 * reads its file by itself. */
void file_set_join(unspool_file_set *set, struct module *module);

/* Does that with no file opened, if the set already has the one at `path`, and it has `build_id` or
 * that is empty. Returns the set's image of it, or NULL. */
const struct image *file_set_join_known(unspool_file_set *set, struct module *module,
                                        const char *path, const struct build_id *build_id);

#endif
