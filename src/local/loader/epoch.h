/* Tells whether the loader has loaded or unloaded anything, in a few loads that cannot fault. */
#ifndef UNSPOOL_LOCAL_LOADER_EPOCH_H
#define UNSPOOL_LOCAL_LOADER_EPOCH_H

#include <stdbool.h>
#include <stdint.h>

/* Returns a number that changes before the code of a new object can run, and by the time that a
 * dlclose which unloads one returns. It is 0 if this C library gives no way to tell. */
uint64_t loader_epoch(void);

/* Tells whether nothing has been unloaded between two epochs, the later of which is the present.
 * EPOCH_AT_START stands for the start of the process. */
bool loader_has_only_added(uint64_t earlier, uint64_t present);

enum {
    EPOCH_AT_START = 0
};

#endif
