/* Stacks and modules in the log. A stack is a chain of frames, each stored once under a hash of its
 * place and its caller, so a repeated stack costs one number and a new one only its inner frames.
 * All of this is async-signal-safe. */
#ifndef UNSPOOL_TRACE_LOG_STACK_H
#define UNSPOOL_TRACE_LOG_STACK_H

#include "trace/log/writer.h"
#include "unspool/cursor.h"

/* Maps the table of what has been logged. Returns 0 or UNSPOOL_ERROR_NO_MEMORY. */
int stack_log_prepare(void);

/* Gives its memory back, between logs. */
void stack_log_discard(void);

/* Logs a module, unless the log has it. Returns its number, or 0 if the event was dropped. */
uint64_t stack_log_module(struct writer *writer, const unspool_module *module);

/* Walks from `cursor` and logs the frames that are new. Then it adds an EVENT_STACK with room
 * behind it for `size` bytes, the event that it belongs to. Returns false if the event was dropped.
 */
bool stack_log(struct writer *writer, unspool_cursor *cursor, size_t size);

/* Makes frames outside any module new again, since other code may now come to their addresses. */
void stack_forget_generated_code(void);

#endif
