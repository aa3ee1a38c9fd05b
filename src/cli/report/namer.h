/* Gives the frames of a profile their functions and lines. */
#ifndef UNSPOOL_CLI_REPORT_NAMER_H
#define UNSPOOL_CLI_REPORT_NAMER_H

#include "cli/report/profile.h"

struct namer {
    struct profile *profile;
    unspool_symbolizer *symbolizer; /* Of the local space, or NULL to read no files. */
    bool keeps_full_names;
    struct map locations; /* Those in no module. */
    struct map functions;
    struct map namesakes; /* The first function of each name in each module. */
};

/* Starts to name a profile that has been read to its end. */
void namer_init(struct namer *namer, struct profile *profile, unspool_symbolizer *symbolizer,
                bool keeps_full_names);

/* Returns the location of a frame, which has at least one line. */
const struct location *namer_locate(struct namer *namer, const struct frame *frame);

/* Returns the function that stands for a program. */
const struct function *namer_program(struct namer *namer, const char *name);

#endif
