# Manual pages and examples on remote address spaces.
