/* Turns what the user names into an event log that can be read more than once. */
#ifndef UNSPOOL_CLI_REPORT_INPUT_H
#define UNSPOOL_CLI_REPORT_INPUT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "cli/record/perf/file.h"

struct report_input {
    const char *path; /* For unspool_log_open. */
    uint64_t size;
    FILE *temporary; /* The log, if it came from a pipe or was made from perf.data. Or NULL. */
    char temporary_path[32];
};

/* Tells whether the first bytes of a file are those of an event log or of perf.data. */
bool report_head_is_recording(const uint8_t head[PERF_FILE_HEAD_SIZE]);

/* Returns 0, or an exit code after a message. Close the input either way. */
int report_input_open(struct report_input *input, const char *path);
void report_input_close(struct report_input *input);

#endif
