# Manual pages and examples on the other architectures and C libraries.
