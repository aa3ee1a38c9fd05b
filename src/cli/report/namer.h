/* Gives the frames of a profile their functions and lines. */
#ifndef UNSPOOL_CLI_REPORT_NAMER_H
#define UNSPOOL_CLI_REPORT_NAMER_H

#include "cli/report/profile.h"

struct namer {
    struct profile *profile;
    unspool_symbolizer *symbolizer; /* Of the local space, or NULL to read no files. */
    const char *local_folder;       /* Where files that have moved may be, or NULL. */
    struct table locations;
    struct table functions;
};

/* Starts to name a profile that has been read to its end. */
void namer_init(struct namer *namer, struct profile *profile, unspool_symbolizer *symbolizer,
                const char *local_folder);
void namer_free(struct namer *namer);

/* Returns the location of a frame, which has at least one line. */
uint32_t namer_locate(struct namer *namer, const struct frame *frame);

#endif
