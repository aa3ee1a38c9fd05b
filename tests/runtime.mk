# Tests of JIT registration and exceptions.
