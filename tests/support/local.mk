# What the tests share: a harness for programs that walk their own stacks, and plug-ins.

check_LTLIBRARIES += tests/support/liblive.la
tests_support_liblive_la_SOURCES = tests/support/live.h tests/support/live.c tests/support/expect.c
LIVE_LINK = tests/support/liblive.la libinternal.la

# cmocka 2 deprecates assertions whose replacements cmocka 1 lacks.
tests/%.o: DEFS = -DCMOCKA_DISABLE_DEPRECATION_WARNINGS

# These run on every host: cross-built, under qemu, with musl and linked statically.
LIVE_TESTS =
PROGRAM_TESTS += $(LIVE_TESTS)

# What `make check` runs with a C library other than glibc: these need no other library.
ANY_LIBC_PROGRAM_TESTS = $(LIVE_TESTS) tests/script/frames tests/trace/stack_id
ANY_LIBC_SCRIPT_TESTS = tests/demangle/cxxfilt.py tests/cli/readelf.py \
	tests/structure/abi.py tests/structure/exports.py
if BUILD_SHARED
ANY_LIBC_PROGRAM_TESTS += tests/jit/soak
endif

LIVE_PLUGINS =
check_LTLIBRARIES += $(LIVE_PLUGINS)
if BUILD_SHARED
LIVE_PLUGINS += tests/support/plugin1.la tests/support/plugin2.la tests/support/plugin3.la \
	tests/support/plugin4.la
tests_support_plugin1_la_SOURCES = tests/support/plugin.c
tests_support_plugin2_la_SOURCES = tests/support/plugin.c
tests_support_plugin3_la_SOURCES = tests/support/plugin.c
tests_support_plugin4_la_SOURCES = tests/support/plugin.c
tests_support_plugin1_la_CPPFLAGS = $(AM_CPPFLAGS) -DPLUGIN=1
tests_support_plugin2_la_CPPFLAGS = $(AM_CPPFLAGS) -DPLUGIN=2
tests_support_plugin3_la_CPPFLAGS = $(AM_CPPFLAGS) -DPLUGIN=3
tests_support_plugin4_la_CPPFLAGS = $(AM_CPPFLAGS) -DPLUGIN=4
tests_support_plugin1_la_LDFLAGS = $(TEST_MODULE_FLAGS) -Wl,--build-id=0xb01d0001
tests_support_plugin2_la_LDFLAGS = $(TEST_MODULE_FLAGS) -Wl,--build-id=0xb01d0002
tests_support_plugin3_la_LDFLAGS = $(TEST_MODULE_FLAGS) -Wl,--build-id=none
tests_support_plugin4_la_LDFLAGS = $(TEST_MODULE_FLAGS) -Wl,--build-id=none
endif

PHONY_TARGETS += check-live check-live-programs print-live-tests
check-live-programs: $(LIVE_TESTS)
check-live: check-live-programs
	@$(MAKE) --no-print-directory check-TESTS TESTS='$(LIVE_TESTS)' \
		check_PROGRAMS= check_LTLIBRARIES= check_DATA=
print-live-tests:
	@echo $(LIVE_TESTS)

# Coverage, from a build in a folder of its own. Writing the counts takes memory and system calls
# and reads the environment, so tests that deny those fail in that build. Only the figures decide.
COVERAGE_TESTS = $(PROGRAM_TESTS) tests/cli/cfi.sh tests/cli/readelf.py tests/eh/exceptions.sh \
	tests/compress/tools.sh tests/faults/injection.sh
PHONY_TARGETS += coverage
CLEAN_DIRS += coverage.d
coverage.d/Makefile:
	$(MKDIR_P) coverage.d && cd coverage.d && $(abs_srcdir)/configure --quiet \
		CC='$(CC) --coverage' CXX='$(CXX) --coverage' CFLAGS='-g -O1' LDFLAGS=-Wl,-u,__gcov_dump

coverage: coverage.d/Makefile
	@find coverage.d -name '*.gcda' -delete
	-@$(MAKE) --silent --keep-going -C coverage.d check TESTS='$(COVERAGE_TESTS)'
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/support/coverage.py coverage.d
