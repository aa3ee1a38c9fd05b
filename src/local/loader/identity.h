/* Tells a module from another that dlopen has put in its place, with the same range and link_map.
 */
#ifndef UNSPOOL_LOCAL_LOADER_IDENTITY_H
#define UNSPOOL_LOCAL_LOADER_IDENTITY_H

#include "local/loader/loader.h"
#include "space/space.h"

/* Sets a new module's lifetime and identity. Call it before reading the module: if another object
 * takes its place in between, the first check then fails. */
void identity_record(struct module *module, const struct loaded_object *object);

/* The backend's `is_current`. */
bool identity_is_current(unspool_space *space, struct module *module, enum module_use use);

/* Returns the address of the name that the loader knows a module by, or 0. */
uintptr_t identity_loader_name(const struct module *module);

#endif
