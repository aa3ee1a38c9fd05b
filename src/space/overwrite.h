/* Notices that another build has been copied over the file of a loaded library. Its memory and its
 * file then both show the new build, though frames in it are the old one's. */
#ifndef UNSPOOL_SPACE_OVERWRITE_H
#define UNSPOOL_SPACE_OVERWRITE_H

#include "space/module.h"

/* Looks for the signs in the module's memory. A library that is still being loaded has them too.
 * `loader` is where the target's dynamic loader is, or 0. */
bool module_seems_overwritten(const struct module *module, uint64_t loader);

/* Tells whether the build ID in a module's layout is that of the build that was loaded. Once it has
 * said so, it makes no system call. */
bool module_has_own_build_id(struct module *module);

#endif
