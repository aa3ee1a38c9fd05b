/* The environment, as a walk may read it: a crash can have wrecked it, and setenv can be moving it.
 */
#ifndef UNSPOOL_OS_ENVIRONMENT_H
#define UNSPOOL_OS_ENVIRONMENT_H

#include "base/arena.h"

/* Returns a copy of a variable's value, or NULL if it is unset, empty, too long or unreadable. A
 * set-user-ID program does not trust its environment, and gets NULL. Async-signal-safe. */
const char *environment_copy(const char *name, struct arena *arena);

#endif
