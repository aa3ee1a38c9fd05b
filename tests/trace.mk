# Tests of tracing and profiling.
