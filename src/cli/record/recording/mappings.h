/* The executable mappings of a recorded process, and the address spaces that its stacks are walked
 * in. */
#ifndef UNSPOOL_CLI_RECORD_RECORDING_MAPPINGS_H
#define UNSPOOL_CLI_RECORD_RECORDING_MAPPINGS_H

#include "cli/record/recording/recording.h"

/* Adds a mapping, in place of all that it overlaps. `inode` is 0 if it is unknown. */
void mappings_add(struct recording *recording, struct recorded_process *process,
                  const unspool_mapping *mapping, uint64_t inode);

/* Adds all that a running process has mapped. Returns 0 or a negative unspool_error. */
int mappings_read(struct recording *recording, struct recorded_process *process, int tid);

/* Gives a new process the mappings of its parent. */
void mappings_inherit(struct recorded_process *child, const struct recorded_process *parent);

/* Returns the mapping that holds `address`, or NULL. */
struct code_mapping *mappings_find(const struct recorded_process *process, uint64_t address);

/* Returns the checksum of the file of the module that holds `address`, or 0 if that file is gone.
 */
uint64_t mappings_checksum(struct recording *recording, struct recorded_process *process,
                           const unspool_module *module, uint64_t address);

/* Returns the space that has the process's mappings as of its latest sample, or NULL if there is no
 * port to `arch`. */
unspool_space *process_snapshot_space(struct recording *recording, struct recorded_process *process,
                                      unspool_arch arch);

/* Returns the space of the process as it is now, or NULL if it cannot be read. */
unspool_space *process_live_space(struct recording *recording, struct recorded_process *process);

#endif
