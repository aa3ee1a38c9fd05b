dist_doc_DATA += doc/crash-reports.md doc/exception-backtraces.md doc/promises.md
dist_examples_DATA += doc/examples/crash_handler.c
