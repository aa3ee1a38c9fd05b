# The event log, the ring and exception backtraces.

PROGRAM_TESTS += tests/trace/events tests/trace/exception tests/trace/files tests/trace/ring \
	tests/trace/writers
trace_test_support = tests/trace/support.c tests/trace/support.h
tests_trace_events_SOURCES = tests/trace/events.c $(trace_test_support)
tests_trace_files_SOURCES = tests/trace/files.c $(trace_test_support)
tests_trace_writers_SOURCES = tests/trace/writers.c $(trace_test_support)

if HOST_X86_64
PROGRAM_TESTS += tests/trace/gap_x86_64
tests_trace_gap_x86_64_SOURCES = tests/trace/gap_x86_64.c $(trace_test_support)
tests_trace_gap_x86_64_CFLAGS = $(AM_CFLAGS) -fPIE
tests_trace_gap_x86_64_LDFLAGS = -pie -Wl,-z,max-page-size=0x10000,-z,separate-code
endif

PROGRAM_TESTS += tests/trace/stack_id
tests_trace_stack_id_LDADD = $(LIVE_LINK)

if BUILD_SHARED
EXTENDED_TESTS += tests/trace/probes.sh
endif
