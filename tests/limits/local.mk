# Each limit on the limits page, at and past its bound.

PROGRAM_TESTS += tests/limits/library
tests_limits_library_LDADD = $(LIVE_LINK)
tests_limits_library_LDFLAGS = -Wl,--wrap=thread_slots_claim

SCRIPT_TESTS += tests/limits/manual.py
EXTENDED_TESTS += tests/limits/refusals.py
