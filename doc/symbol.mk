# Manual pages on naming addresses and on limits, and an example.

dist_doc_DATA += doc/limits.md doc/symbols.md
dist_examples_DATA += doc/examples/inlined_calls.c
