/* The outer frames of a sample that its copy of the stack does not hold, read from the process just
 * after it was taken: those above a large alloca, and those of a goroutine that has called C. */
#ifndef UNSPOOL_CLI_RECORD_RECORDING_LATE_FRAMES_H
#define UNSPOOL_CLI_RECORD_RECORDING_LATE_FRAMES_H

#include "cli/record/recording/recording.h"

enum {
    LATE_FRAMES_LIMIT = 256
};

struct late_frames {
    uint64_t addresses[LATE_FRAMES_LIMIT]; /* Lookup addresses, out to the root. */
    size_t count;
};

struct late_sample {
    const unspool_cursor *cursor; /* At the last frame that the copy holds. */
    uint64_t site;                /* A hash of the process and of the end of the copy. */
    uint64_t time;
};

/* Reads the callers of that frame. Returns false if they may not be the ones that it had then. */
bool late_frames_read(struct recording *recording, const struct late_sample *sample,
                      struct late_frames *frames);

#endif
