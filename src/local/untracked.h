/* Finds the callee-saved registers that have no slot, for a frame that is about to be resumed. */
#ifndef UNSPOOL_LOCAL_UNTRACKED_H
#define UNSPOOL_LOCAL_UNTRACKED_H

#include "walk/cursor.h"

/* Gives the address at which each of the host's `untracked` registers was saved for the target's
 * frame, or 0 if the register still holds its value. An address may lie in the caller's frame. */
void untracked_find_homes(const struct cursor *target, uint64_t homes[UNTRACKED_HOMES]);

#endif
