# Manual pages and examples on JIT registration and exceptions.
