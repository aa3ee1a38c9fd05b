/* A subject that calls every probe once. */
#include <unspool/probe.h>
#include <unspool/ring.h>

int main(void)
{
    unspool_trace_capset_create(5, UNSPOOL_CAPSET_CUSTOM);
    unspool_trace_capability_create(0);
    unspool_trace_capset_assign(5, 0);
    unspool_trace_thread_create(42);
    unspool_trace_thread_label(42, "worker");
    unspool_trace_thread_run(42, 0);
    unspool_trace_message("hello \xff");
    unspool_trace_marker("halfway");
#ifndef UNSPOOL_NO_PROBES
    unspool_trace_event(unspool_trace_declare("collect", "generation,bytes", true), 2, 4096, 0, 0);
#endif
    unspool_trace_jit_add(0x1000, 16, "stub");
    unspool_trace_jit_remove(0x1000);
    unspool_trace_raise(NULL, "Failure");
    unspool_ring_note("noted");
    unspool_trace_thread_stop(42, UNSPOOL_THREAD_FINISHED);
    unspool_trace_capset_remove(5, 0);
    unspool_trace_capability_delete(0);
    unspool_trace_capset_delete(5);
    unspool_trace_message("last");
    return 0;
}
