# Tests of robustness.
include tests/fuzz/local.mk
