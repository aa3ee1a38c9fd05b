# The remote spaces and `unspool stack`.

PROGRAM_TESTS += tests/remote/tables tests/remote/process tests/remote/snapshot tests/remote/waits \
	tests/remote/own_threads
tests_remote_process_SOURCES = tests/remote/process.c tests/remote/tracee.c tests/remote/tracee.h
tests_remote_snapshot_SOURCES = tests/remote/snapshot.c tests/remote/tracee.c

# Two versions of one library, with a build ID, with none, and with a fixed one.
REMOTE_PLUGINS = tests/remote/inner-sha1.so tests/remote/other-sha1.so \
	tests/remote/inner-none.so tests/remote/other-none.so \
	tests/remote/inner-0x1234abcd.so tests/remote/other-0x1234abcd.so
EXTRA_tests_remote_process_DEPENDENCIES = $(REMOTE_PLUGINS)
CLEANFILES += $(REMOTE_PLUGINS)
$(REMOTE_PLUGINS): tests/remote/plugin.c
	@$(MKDIR_P) tests/remote
	$(AM_V_CC)file=$(@F); name=$${file%-*}; file=$${file%.so}; \
	if test $$name = inner; then frame=256; else frame=512; fi; \
	$(CC) -O2 -shared -fPIC -DNAME=plugin_$$name -DFRAME=$$frame -Wl,--build-id=$${file#*-} \
		$(srcdir)/tests/remote/plugin.c -o $@

EXTENDED_TESTS += tests/remote/live.py tests/remote/cores.py

if HOST_X86_64
EXTENDED_TESTS += tests/remote/generated.py
endif
