/* Which of this process's memory outside its modules is executable. Async-signal-safe. */
#ifndef UNSPOOL_LOCAL_GENERATED_CODE_H
#define UNSPOOL_LOCAL_GENERATED_CODE_H

#include "space/space.h"

/* These are the local backend's `is_code` and `are_anonymous_code`. */
int generated_code_holds(unspool_space *space, uint64_t address);
bool generated_code_is_anonymous(unspool_space *space, uint64_t pc, uint64_t return_address);

#endif
