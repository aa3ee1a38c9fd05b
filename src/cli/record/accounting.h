/* Compares a recording with what the kernel says its processes did, and tells what it lacks. */
#ifndef UNSPOOL_CLI_RECORD_ACCOUNTING_H
#define UNSPOOL_CLI_RECORD_ACCOUNTING_H

#include "cli/record/perf/sampler.h"
#include "os/proc/procfs.h"

/* The time that was used while recording is the difference of two readings. */
struct cpu_account {
    struct cpu_usage start;
    struct cpu_usage end;
    bool is_attached; /* The first process was running already. */
};

/* Adds up the time of our children that have been reaped, and of the recording's processes that
 * still exist, with the children that those have reaped. */
struct cpu_usage accounting_read_usage(const struct recording *recording);

/* Takes a new reading for the end. A process that is not our child takes its figures with it when
 * it ends, so the highest reading is kept. */
void accounting_update(struct cpu_account *account, const struct recording *recording);

/* Notes how much of the time used has no stack, and why, if that is over 5%. `perf` is NULL if the
 * samples were taken by ptrace. */
void accounting_note_shortfall(struct recording *recording, const struct perf_sampler *perf,
                               const struct cpu_account *account);

/* Notes the processes that a command has left running. */
void accounting_note_survivors(struct recording *recording);

/* Tells whether any thread of a process has yet to exit. */
bool process_is_running(int pid);

#endif
