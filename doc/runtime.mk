dist_doc_DATA += doc/runtimes.md
