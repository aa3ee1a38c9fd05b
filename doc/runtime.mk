dist_doc_DATA += doc/runtimes.md
dist_examples_DATA += doc/examples/runtime.c
