# Tests of robustness.
include tests/fuzz/local.mk
include tests/faults/local.mk

PROGRAM_TESTS += tests/limits/library
tests_limits_library_LDADD = $(LIVE_LINK)
tests_limits_library_LDFLAGS = -Wl,--wrap=tenancy_claim
