/* Tells whether a descriptor is still the one that reports were meant for. A daemon that closes its
 * standard error gives that number to the next file that it opens. Async-signal-safe. */
#ifndef UNSPOOL_CRASH_OUTPUT_H
#define UNSPOOL_CRASH_OUTPUT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A crash that races with a change finds members that disagree with the file, and writes nothing.
 */
struct crash_output {
    atomic_int descriptor;
    _Atomic uint64_t identity;
    /* Tells a regular file from a later one with its inode. 0 if unknown. */
    _Atomic uint64_t birth;
    atomic_bool is_sandboxed;
};

/* Takes the file that `descriptor` now is as the one for reports. In a sandbox, only the most
 * common system calls are used. */
void crash_output_set(struct crash_output *output, int descriptor, bool is_sandboxed);

enum crash_output_state {
    CRASH_OUTPUT_USABLE,
    CRASH_OUTPUT_CLOSED,
    /* It is another file. That may be a log or may hold data: the kernel keeps no record of whether
     * dup2 or open put it there, and a data file can be opened just as a log is. Or a write would
     * land on bytes that are there. */
    CRASH_OUTPUT_DOUBTFUL
};

/* It may move a usable descriptor to the end of its file. */
enum crash_output_state crash_output_check(const struct crash_output *output);

#endif
