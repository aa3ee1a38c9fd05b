# Tests and benchmarks of the remote spaces and `unspool stack`.

PROGRAM_TESTS += tests/unit/remote_tables tests/remote/process tests/remote/snapshot
tests_remote_process_SOURCES = tests/remote/process.c tests/remote/tracee.c tests/remote/tracee.h
tests_remote_snapshot_SOURCES = tests/remote/snapshot.c tests/remote/tracee.c

# Two versions of one library, with and without a build ID.
REMOTE_PLUGINS = tests/remote/inner-sha1.so tests/remote/other-sha1.so \
	tests/remote/inner-none.so tests/remote/other-none.so
check_DATA += $(REMOTE_PLUGINS)
CLEANFILES += $(REMOTE_PLUGINS)
$(REMOTE_PLUGINS): tests/remote/plugin.c
	@$(MKDIR_P) tests/remote
	$(AM_V_CC)file=$(@F); name=$${file%-*}; file=$${file%.so}; \
	if test $$name = inner; then frame=256; else frame=512; fi; \
	$(CC) -O2 -shared -fPIC -DNAME=plugin_$$name -DFRAME=$$frame -Wl,--build-id=$${file#*-} \
		$(srcdir)/tests/remote/plugin.c -o $@

SCRIPT_TESTS += tests/remote/live.py tests/remote/cores.py

if HOST_X86_64
SCRIPT_TESTS += tests/remote/generated.py

EXTRA_PROGRAMS += tests/bench/snapshots tests/bench/stopped
tests_bench_snapshots_LDADD = libinternal.la -lunwind-x86_64 -lunwind
tests_bench_stopped_LDADD = libinternal.la
BENCHMARKS += bench-remote
bench-remote: tests/bench/snapshots tests/bench/stopped
	@tests/bench/snapshots
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/bench/stack.py tests/bench/stopped
endif
