# Tests of the core unwinder, of the project's structure and of the package.

include tests/live/local.mk

PROGRAM_TESTS += tests/unit/base tests/unit/cache_table tests/unit/cfi_entry \
	tests/unit/cfi_program tests/unit/cfi_expression tests/unit/cli_output tests/unit/conventions
tests_unit_cli_output_SOURCES = tests/unit/cli_output.c src/cli/output.c

SCRIPT_TESTS += tests/cli/cfi.sh tests/cli/readelf.py tests/cli/conventions.sh

SCRIPT_TESTS += tests/structure/layers.py tests/structure/signal_safety.py \
	tests/structure/exports.py tests/structure/headers.sh tests/structure/abi.py \
	tests/structure/manual.py

PHONY_TARGETS += update-abi
update-abi:
	$(AM_TESTS_ENVIRONMENT) $(PY_LOG_COMPILER) $(srcdir)/tests/structure/abi.py --update

SCRIPT_TESTS += tests/package/install.sh tests/package/amalgamation.sh

# WALK_PARTS chooses among shapes, scale and real.
BENCHMARKS += bench-walk
CLEAN_DIRS += bench-walk.d
bench-walk: all
	@$(MAKE) --silent install DESTDIR='$(abs_builddir)/bench-walk.d' >/dev/null 2>&1
	@CC='$(CC)' python3 -B $(srcdir)/tests/bench/walk/run.py 'bench-walk.d$(libdir)' bench-walk.d \
		$(WALK_PARTS)

# Coverage, from a build in a folder of its own. Writing the counts takes memory and system calls
# and reads the environment, so tests that deny those fail in that build. Only the figures decide.
COVERAGE_TESTS = $(PROGRAM_TESTS) tests/cli/cfi.sh tests/cli/readelf.py tests/runtime/exceptions.sh
PHONY_TARGETS += coverage
CLEAN_DIRS += coverage.d
coverage.d/Makefile:
	$(MKDIR_P) coverage.d && cd coverage.d && $(abs_srcdir)/configure --quiet \
		CC='$(CC) --coverage' CXX='$(CXX) --coverage' CFLAGS='-g -O1' LDFLAGS=-Wl,-u,__gcov_dump

coverage: coverage.d/Makefile
	@find coverage.d -name '*.gcda' -delete
	-@$(MAKE) --silent --keep-going -C coverage.d check TESTS='$(COVERAGE_TESTS)'
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/support/coverage.py coverage.d
