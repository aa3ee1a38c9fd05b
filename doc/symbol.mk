# The manual page and example on naming addresses.

dist_doc_DATA += doc/symbols.md
dist_examples_DATA += doc/examples/inlined_calls.c
