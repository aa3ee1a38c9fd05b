/* Samples by looking at each thread in turn, through /proc and ptrace. It serves where perf events
 * are refused, and for the wall clock, since no perf event fires in a thread that waits. */
#ifndef UNSPOOL_CLI_RECORD_POLLER_H
#define UNSPOOL_CLI_RECORD_POLLER_H

#include "cli/record/recording/recording.h"

/* If the recording `only_notes_stacks`, perf events tell it of threads and of where they run.
 * Otherwise the poller finds threads itself, and stops them when they are due a sample. */
struct poller {
    struct recording *recording;
    struct arena arena;
    struct map earlier_children; /* Those that the process had before the recording began. */
    uint64_t last_poll;
    uint64_t last_search;
};

/* Starts on a process. Returns 0, or a negative unspool_error if it cannot be traced. */
int poller_open(struct poller *poller, struct recording *recording, int pid);

/* Takes the samples that are due. Returns how long to wait before the next call. */
uint64_t poller_poll(struct poller *poller);

/* Adds the threads and processes that have appeared, as polling does from time to time. */
void poller_search(struct poller *poller);

void poller_close(struct poller *poller);

#endif
