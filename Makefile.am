# The whole build. Each folder's fragment, included below, appends to the lists declared here.

ACLOCAL_AMFLAGS = -I build-aux/m4

WARNINGS = -Wall -Wextra -Wvla -Wshadow -Wno-psabi $(WERROR)
# The sources use none of the macros that configure defines.
DEFS =
UNWIND_TABLES = -funwind-tables -fasynchronous-unwind-tables
AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(srcdir)/include -I$(srcdir)/src \
	-I$(srcdir)/arch -I$(srcdir)/arch/$(HOST_ARCH) -I$(srcdir)/tests
AM_CFLAGS = -std=gnu11 $(WARNINGS) $(UNWIND_TABLES)
AM_CXXFLAGS = -std=gnu++17 $(WARNINGS) $(UNWIND_TABLES)

# For everything that is installed. Lazy binding would run the dynamic linker, with its large
# frames, inside a signal handler.
LIBRARY_COMPILE_FLAGS = $(AM_CFLAGS) -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-fvisibility=hidden -fno-plt -ffunction-sections -fdata-sections
LIBRARY_LINK_FLAGS = -Wl,-z,now -Wl,-z,relro -Wl,-z,noexecstack -Wl,--gc-sections

lib_LTLIBRARIES = libunspool.la
noinst_LTLIBRARIES = libinternal.la
pkglib_LTLIBRARIES =
include_HEADERS =
pkginclude_HEADERS =
dist_doc_DATA =
dist_man_MANS =
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA =
examplesdir = $(docdir)/examples
dist_examples_DATA =
noinst_DATA =
EXTRA_PROGRAMS =
EXTRA_LTLIBRARIES =
EXTRA_DIST =
CLEANFILES = $(EXTRA_PROGRAMS) $(EXTRA_LTLIBRARIES)
CLEAN_DIRS =
PHONY_TARGETS = bench $(BENCHMARKS) $(INSTALL_EXEC_HOOKS) $(INSTALL_DATA_HOOKS) $(UNINSTALL_HOOKS)
INSTALL_EXEC_HOOKS =
INSTALL_DATA_HOOKS =
UNINSTALL_HOOKS =
BENCHMARKS =

# Every object of the library, with its internal names visible to a static link.
libinternal_la_SOURCES =
libinternal_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)

# A walk runs these once for each module, or once for each address that it has not seen. What that
# costs is mostly page faults on cold code, and every static user carries them, so they stay small.
COLD_OBJECTS = src/cfi/%.lo src/space/%.lo src/cache/%.lo \
	$(foreach name,arena file grace maps peek peek_string sort source system text valgrind,src/base/%-$(name).lo) \
	$(foreach name,elf note,src/elf/%-$(name).lo) \
	$(foreach name,caller fallback find row rule,src/walk/%-$(name).lo) \
	$(foreach name,link_map loader path space stack,src/local/%-$(name).lo)
$(COLD_OBJECTS): override CFLAGS := $(CFLAGS:-O2=-Os)

libunspool_la_SOURCES =
libunspool_la_LIBADD = libinternal.la
libunspool_la_LDFLAGS = $(LIBRARY_LINK_FLAGS) -version-info 1:0:0 -Wl,-z,defs \
	-Wl,--version-script=$(srcdir)/src/unspool.map
EXTRA_libunspool_la_DEPENDENCIES = src/unspool.map

# The command holds its own copy of the library, so it runs from any prefix.
bin_PROGRAMS = unspool
unspool_SOURCES =
unspool_CPPFLAGS = $(AM_CPPFLAGS) -DBINDIR='"$(bindir)"' -DLIBDIR='"$(libdir)"'
unspool_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
unspool_LDFLAGS = $(LIBRARY_LINK_FLAGS)
unspool_LDADD = libinternal.la

# PROGRAM_TESTS and SCRIPT_TESTS are run by `make check`; the check_ lists are only built.
PROGRAM_TESTS =
SCRIPT_TESTS =
check_PROGRAMS = $(PROGRAM_TESTS)
check_LTLIBRARIES =
check_DATA =
TESTS = $(PROGRAM_TESTS) $(SCRIPT_TESTS)
LDADD = libinternal.la -lcmocka
TEST_MODULE_FLAGS = -module -avoid-version -shared -rpath /nowhere

TEST_EXTENSIONS = .sh .py
TEST_TIMEOUT = timeout --kill-after=10 600
LOG_COMPILER = $(TEST_TIMEOUT) $(EMULATOR)
SH_LOG_COMPILER = $(TEST_TIMEOUT) bash
PY_LOG_COMPILER = $(TEST_TIMEOUT) /usr/bin/python3 -B
AM_TESTS_ENVIRONMENT = export SRCDIR='$(abs_srcdir)' BUILDDIR='$(abs_builddir)' \
	UNSPOOL='$(abs_builddir)/unspool' CC='$(CC)' CXX='$(CXX)' HOST_ARCH='$(HOST_ARCH)' \
	PYTHONPATH='$(abs_srcdir)/tests/support' $(if $(EMULATOR),EMULATOR='$(EMULATOR)');

include arch/local.mk
include arch/ports.mk
include src/base/local.mk
include src/elf/local.mk
include src/elf/symbols.mk
include src/cfi/local.mk
include src/cache/local.mk
include src/space/local.mk
include src/walk/local.mk
include src/local/local.mk
include src/remote/local.mk
include src/compress/local.mk
include src/symbol/local.mk
include src/trace/local.mk
include src/runtime/jit.mk
include src/runtime/report.mk
include src/runtime/sanitizers.mk
include src/eh/local.mk
include src/compat/local.mk
include src/cli/core.mk
include src/cli/symbol.mk
include src/cli/crash.mk
include src/cli/remote.mk
include src/cli/trace.mk

include tests/core.mk
include tests/symbol.mk
include tests/crash.mk
include tests/remote.mk
include tests/compat.mk
include tests/ports.mk
include tests/runtime.mk
include tests/trace.mk
include tests/proof.mk

include doc/local.mk
include build-aux/package.mk

# One at a time, whatever -j says: benchmarks that share the machine measure each other.
bench: all
	@for benchmark in $(BENCHMARKS); do $(MAKE) --no-print-directory $$benchmark || exit; done

install-exec-hook: $(INSTALL_EXEC_HOOKS)
install-data-hook: $(INSTALL_DATA_HOOKS)
uninstall-hook: $(UNINSTALL_HOOKS)

clean-local:
	rm -rf $(CLEAN_DIRS)

.PHONY: $(PHONY_TARGETS)
