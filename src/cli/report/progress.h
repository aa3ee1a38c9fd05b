/* A line of progress on the terminal, for work that takes long enough to need one. */
#ifndef UNSPOOL_CLI_REPORT_PROGRESS_H
#define UNSPOOL_CLI_REPORT_PROGRESS_H

#include <stdint.h>

/* Shows how far a long task is, if stderr is a terminal. It is cheap enough to call for each item.
 */
void progress_show(const char *task, uint64_t done, uint64_t total);
void progress_clear(void);

#endif
