# Manual pages and examples on remote address spaces.
dist_doc_DATA += doc/remote.md
dist_examples_DATA += doc/examples/remote_walk.c
