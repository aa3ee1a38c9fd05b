# Manual pages and examples on the libunwind drop-in.
dist_doc_DATA += doc/libunwind.md
dist_doc_DATA += doc/sanitizers.md
