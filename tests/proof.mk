# Tests of robustness.
include tests/fuzz/local.mk
include tests/faults/local.mk
