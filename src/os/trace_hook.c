/* Passes events to the hook. */
#include "os/trace_hook.h"

#include <stdatomic.h>

/* Release and acquire: the listener finds whatever was set up for it. */
static _Atomic(trace_hook *) current_listener;

void trace_hook_set(trace_hook *listener)
{
    atomic_store_explicit(&current_listener, listener, memory_order_release);
}

void trace_hook_call(enum trace_hook_event kind, uint64_t value)
{
    trace_hook *listener = atomic_load_explicit(&current_listener, memory_order_acquire);
    if (listener)
        listener(kind, value);
}
