/* Walks the stack of a sample, and logs the frames and modules that the log does not have yet. */
#ifndef UNSPOOL_CLI_RECORD_RECORDING_STACKS_H
#define UNSPOOL_CLI_RECORD_RECORDING_STACKS_H

#include "cli/record/recording/recording.h"

struct stack_log *stack_log_open(void);
void stack_log_close(struct stack_log *log);

/* Logs the stack of a cursor that has no copy of its own to go by. */
struct logged_stack stack_log_cursor(struct recording *recording, struct recorded_thread *thread,
                                     unspool_cursor *cursor, uint64_t time);

/* Logs the stack of a cursor in the thread's snapshot space. The kernel was asked for `limit`
 * bytes, so a `copy` of that size may be only the inner part of the stack. */
struct logged_stack stack_log_copy(struct recording *recording, struct recorded_thread *thread,
                                   unspool_cursor *cursor, const struct stack_copy *copy,
                                   size_t limit);

/* Logs a stack that the kernel has followed by frame pointers: the pc, then return addresses. */
struct logged_stack stack_log_chain(struct recording *recording, struct recorded_thread *thread,
                                    const uint64_t *pcs, size_t count, uint64_t time);

/* Logs a stack that is only an UNSPOOL_FRAME_* placeholder. */
struct logged_stack stack_log_placeholder(struct recording *recording,
                                          struct recorded_thread *thread, uint64_t placeholder);

#endif
