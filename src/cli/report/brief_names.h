/* Names that fit the boxes of a flame graph, and still differ. */
#ifndef UNSPOOL_CLI_REPORT_BRIEF_NAMES_H
#define UNSPOOL_CLI_REPORT_BRIEF_NAMES_H

#include "cli/report/profile.h"

/* Returns an escaped name for each function of the profile, by its ID. */
const char **brief_names(struct profile *profile);

#endif
