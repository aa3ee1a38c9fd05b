# Manual pages and examples on tracing and profiling.
