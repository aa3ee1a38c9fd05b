/* Works out which module a raw frame is in, and which address of it to name. */
#ifndef UNSPOOL_CLI_FIX_LOCATE_H
#define UNSPOOL_CLI_FIX_LOCATE_H

#include <limits.h>

#include "cli/fix/frame.h"
#include "cli/fix/modules.h"

/* What some frames do not say, and those before them do. Zero it where a stack ends. */
struct frame_history {
    uint64_t next_number;
    bool follows_trampoline; /* So a signal interrupted the next frame. */
};

/* Completes a frame that was found in `text`: its number, its exact extent, and `offset` as the
 * address to name. Copies its path too. Returns its module, or NULL if there is nothing to name, as
 * for a note of a module, which this takes in. */
struct fix_module *raw_frame_locate(struct fix_modules *modules, struct frame_history *history,
                                    const char *text, struct raw_frame *frame, char path[PATH_MAX]);

#endif
