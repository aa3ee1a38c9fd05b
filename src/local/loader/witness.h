/* Notices, for a walk, that another build has been copied over the file of a loaded library, whose
 * tables then describe other code than its frames are in.
 *
 * `cp` first cuts the file short, which undoes all that the loader wrote. glibc adds the bias to
 * the entries of a writable dynamic section, so one of those is a witness that costs one load. */
#ifndef UNSPOOL_LOCAL_LOADER_WITNESS_H
#define UNSPOOL_LOCAL_LOADER_WITNESS_H

#include "space/module.h"

/* Sets the `witness` of a module whose layout is known, if it has one. */
void witness_find(struct module *module, const struct source *memory);

#endif
