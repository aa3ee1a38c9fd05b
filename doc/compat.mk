# Manual pages and examples on the libunwind drop-in.
