/* Names the generated code that samples run through, while the process can still be asked. */
#ifndef UNSPOOL_CLI_RECORD_RECORDING_GENERATED_H
#define UNSPOOL_CLI_RECORD_RECORDING_GENERATED_H

#include "cli/record/recording/recording.h"

/* An address outside every module, for as long as the code there keeps its name. */
struct code_site {
    uint64_t address;
    uint64_t since;     /* The time of its first sample under that name. */
    uint64_t name_hash; /* 0 while it has no name. */
    uint64_t epoch;     /* The process's `code_epoch` when it was last looked up. */
    bool has_rules;     /* The process has registered a way to step it. */
    struct code_site *older;
};

/* Returns the site of a frame that was sampled at `time`, and logs its name if that is news. */
const struct code_site *generated_site(struct recording *recording,
                                       struct recorded_process *process, uint64_t address,
                                       uint64_t time);

/* Looks once more for the names that are missing, when a process ends or calls exec. */
void generated_finish(struct recording *recording, struct recorded_process *process);

#endif
