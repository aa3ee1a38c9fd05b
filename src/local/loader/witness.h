/* Notices, for a walk, that another build has been copied over the file of a loaded library, whose
 * tables then describe other code than its frames are in.
 *
 * `cp` first cuts the file short, which undoes all that the loader wrote. So any word in which the
 * loader has put an address of the library is a witness that costs one load. The
 * build ID is another, which also shows a file that is written over in place. */
#ifndef UNSPOOL_LOCAL_LOADER_WITNESS_H
#define UNSPOOL_LOCAL_LOADER_WITNESS_H

#include "local/loader/dynamic.h"
#include "space/module.h"

/* Sets the `witnesses` of a module whose layout is known, as far as it has any. `entries` is NULL
 * if it has no dynamic section that can be read. Unless `is_relocated`, the loader may still be at
 * work on the module. */
void witness_find(struct module *module, const struct source *memory,
                  const struct dynamic_entries *entries, bool is_relocated);

#endif
