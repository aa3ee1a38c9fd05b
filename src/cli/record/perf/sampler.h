/* Samples by perf events: the kernel copies the registers and the stack of each thread as it uses
 * CPU time, and the threads and children that it starts inherit the events. */
#ifndef UNSPOOL_CLI_RECORD_PERF_SAMPLER_H
#define UNSPOOL_CLI_RECORD_PERF_SAMPLER_H

#include "cli/record/recording/recording.h"

struct perf_sampler;

/* Starts on a running process or, with `from_exec`, on a child from its next exec. Returns 0 and
 * sets `*sampler`, or an errno. */
int perf_sampler_open(struct recording *recording, int pid, bool from_exec,
                      struct perf_sampler **sampler);

/* Takes in all that the kernel has recorded. Returns how long the next call may wait, unless SIGIO
 * comes, which the caller must have blocked. */
uint64_t perf_sampler_drain(struct perf_sampler *sampler);

/* Tells whether the system lets time in the kernel be sampled. */
bool perf_sampler_sees_kernel(const struct perf_sampler *sampler);

/* Ignores NULL. */
void perf_sampler_close(struct perf_sampler *sampler);

#endif
