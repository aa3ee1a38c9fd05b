/* Takes in a user's struct that starts with its own size, from an older or a newer header. */
#ifndef UNSPOOL_BASE_OPTIONS_H
#define UNSPOOL_BASE_OPTIONS_H

#include <stddef.h>

/* Copies `theirs` to `ours` and zeroes the members that it lacks; NULL lacks them all. Returns 0,
 * UNSPOOL_ERROR_INVALID_ARGUMENT if its size is absurd, or UNSPOOL_ERROR_UNSUPPORTED if it sets a
 * member that this release does not know. */
int options_copy(void *ours, size_t our_size, const void *theirs);

#endif
