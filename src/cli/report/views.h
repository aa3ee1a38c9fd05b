/* The views of a profile whose tree has been built. */
#ifndef UNSPOOL_CLI_REPORT_VIEWS_H
#define UNSPOOL_CLI_REPORT_VIEWS_H

#include "cli/report/tree.h"

struct text_options {
    uint64_t top; /* 0 shows every function. */
    bool shows_callers;
    bool shows_lines;
};

/* It starts each of its lines with `prefix`. */
void view_summary(FILE *out, const struct profile *profile, const char *prefix);

void view_text(FILE *out, struct profile *profile, const struct text_options *options);
void view_folded(FILE *out, struct profile *profile);
void view_svg(FILE *out, struct profile *profile);
void view_pprof(FILE *out, struct profile *profile);

/* This view needs every event again, from a second reading of the log. Returns as profile_read. */
int view_chrome(FILE *out, struct namer *namer, unspool_log *log);

#endif
