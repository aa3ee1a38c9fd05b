/* Rewrites the lines of a log, one at a time. */
#ifndef UNSPOOL_CLI_FIX_LINE_H
#define UNSPOOL_CLI_FIX_LINE_H

#include "cli/fix/locate.h"

/* Set `modules` and the options, and zero the rest. */
struct fixer {
    struct fix_modules modules;
    bool is_json; /* All of each line is inside a JSON string, or is JSON. */
    bool omits_inlined_calls;
    bool has_full_names;
    /* Touch only Mozilla's frames, and punctuate them as its fix-stacks does. That tool writes
     * square brackets when it is given Breakpad symbols. */
    bool is_fix_stacks;
    bool has_square_brackets;

    struct frame_history history;
    const char *ending; /* The last one seen, for the lines that an unended one grows into. */
};

/* Writes a line to stdout, with its frames named. `ending` may be "". */
void fix_line(struct fixer *fixer, const char *bytes, size_t length, const char *ending);

#endif
