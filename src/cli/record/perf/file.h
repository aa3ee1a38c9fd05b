/* Makes an event log from what `perf record` wrote. */
#ifndef UNSPOOL_CLI_RECORD_PERF_FILE_H
#define UNSPOOL_CLI_RECORD_PERF_FILE_H

#include <stdint.h>
#include <stdio.h>

enum {
    PERF_FILE_HEAD_SIZE = 16
};

enum perf_file_kind {
    PERF_FILE_NONE,
    PERF_FILE_SEEKABLE, /* Its header points to sections before and after the records. */
    PERF_FILE_STREAM    /* As `perf record -o -` writes it: records alone. */
};

enum perf_file_kind perf_file_kind(const uint8_t head[PERF_FILE_HEAD_SIZE]);

/* Converts `file`, whose `head` has been read, and writes the log to the descriptor `log`. A file
 * that is cut short or damaged gives what it holds, and a note in the log. `progress` may be NULL.
 *
 * Returns 0, or a negative unspool_error. Unless the trouble is with the log, it sets `*problem`.
 */
int perf_file_convert(FILE *file, const uint8_t head[PERF_FILE_HEAD_SIZE], int log,
                      void (*progress)(uint64_t done, uint64_t total), const char **problem);

#endif
