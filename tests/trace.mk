# Tests and benchmarks of the event log, the ring and the profiler.

PROGRAM_TESTS += tests/trace/events tests/trace/files tests/trace/ring tests/trace/writers
trace_test_support = tests/trace/support.c tests/trace/support.h
tests_trace_events_SOURCES = tests/trace/events.c $(trace_test_support)
tests_trace_files_SOURCES = tests/trace/files.c $(trace_test_support)
tests_trace_writers_SOURCES = tests/trace/writers.c $(trace_test_support)

SCRIPT_TESTS += tests/model/log_writer.sh tests/trace/report.py
if BUILD_SHARED
SCRIPT_TESTS += tests/trace/probes.sh tests/trace/record.sh tests/trace/timer.sh

EXTRA_PROGRAMS += tests/bench/trace
tests_bench_trace_LDADD = libunspool.la
tests_bench_trace_LDFLAGS = -no-install
BENCHMARKS += bench-trace
bench-trace: tests/bench/trace unspool libunspool-record.la
	@tests/bench/trace
	@/usr/bin/python3 -B $(srcdir)/tests/bench/profiler.py ./unspool tests/bench/trace
endif
