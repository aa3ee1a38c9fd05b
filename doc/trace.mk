dist_doc_DATA += doc/formats.md doc/profiling.md doc/tracing.md doc/flame-graph.png
dist_examples_DATA += doc/examples/tracing.c
