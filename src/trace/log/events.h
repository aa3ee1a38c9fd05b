/* The events that the library logs of its own accord. All of this is async-signal-safe. */
#ifndef UNSPOOL_TRACE_LOG_EVENTS_H
#define UNSPOOL_TRACE_LOG_EVENTS_H

#include "os/trace_hook.h"

/* Sets the classes that are on, and those that carry a stack. */
void events_select(unsigned classes, unsigned stack_classes);

/* Logs the module that holds `address`, unless the log has it. */
void events_log_module(uint64_t address);

/* Logs what the lower layers report. */
void events_from_hook(enum trace_hook_event kind, uint64_t value);

/* Logs the facts of this process that `classes` asks for and the open log still lacks. */
void process_log_facts(unsigned classes);

#endif
