# Tests of the other architectures and C libraries.
