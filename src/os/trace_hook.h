/* Lets the lower layers tell the event log what happens in this process, without linking it. */
#ifndef UNSPOOL_OS_TRACE_HOOK_H
#define UNSPOOL_OS_TRACE_HOOK_H

#include <stdint.h>

enum trace_hook_event {
    TRACE_HOOK_CACHE_FLUSH,  /* The value is 0. */
    TRACE_HOOK_CACHE_RESIZE, /* The value is the new number of entries. */
    TRACE_HOOK_MODULE_SEEN,  /* The value is an address in a module that a look-up has just met. */
    TRACE_HOOK_MODULE_GONE,  /* The value is the start of a module that was found to be unloaded. */
    TRACE_HOOK_CODE_ADDED,   /* The value points to a struct trace_hook_code. */
    TRACE_HOOK_CODE_REMOVED, /* The value is the start of generated code. */
};

struct trace_hook_code {
    uint64_t start;
    uint64_t size;
    const char *name;
};

/* May run inside a walk, so it must be async-signal-safe and use little stack. */
typedef void trace_hook(enum trace_hook_event kind, uint64_t value);

/* Sets the one listener, or none. */
void trace_hook_set(trace_hook *listener);
void trace_hook_call(enum trace_hook_event kind, uint64_t value);

#endif
