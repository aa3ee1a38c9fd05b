/* Rewrites the lines of a log, one at a time. */
#ifndef UNSPOOL_CLI_FIX_LINE_H
#define UNSPOOL_CLI_FIX_LINE_H

#include "cli/fix_modules.h"

/* Set `modules` and zero the rest. */
struct fixer {
    struct fix_modules modules;
    /* glibc's frames have no numbers, and do not say which was interrupted. */
    uint64_t glibc_frames;
    bool after_trampoline;
    const char *ending; /* The last one seen, for the lines that an unended one grows into. */
};

/* Writes a line to stdout, with its frame named if it has one. `ending` may be "". */
void fix_line(struct fixer *fixer, const char *bytes, size_t length, const char *ending);

#endif
