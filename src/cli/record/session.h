/* Chooses the samplers that the system allows, and runs them until the recording should end. */
#ifndef UNSPOOL_CLI_RECORD_SESSION_H
#define UNSPOOL_CLI_RECORD_SESSION_H

#include "cli/record/recording/recording.h"

/* These fill a recording whose clock and period are set. `duration` is in nanoseconds, or 0 for no
 * limit. They return 0, or an exit code after a message if nothing could be recorded. */

/* Runs a command to its end, passes signals on to it, and sets `*status` as waitpid does. */
int session_record_command(struct recording *recording, char **argv, uint64_t duration,
                           int *status);

/* Records a running process until it ends, or until we are sent a signal that would end us. */
int session_record_process(struct recording *recording, int pid, uint64_t duration);

#endif
