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
PHONY_TARGETS = bench check-all $(BENCHMARKS) \
	$(INSTALL_EXEC_HOOKS) $(INSTALL_DATA_HOOKS) $(UNINSTALL_HOOKS)
INSTALL_EXEC_HOOKS =
INSTALL_DATA_HOOKS =
UNINSTALL_HOOKS =
BENCHMARKS =

# Every object of the library, with its internal names visible to a static link.
libinternal_la_SOURCES =
libinternal_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)

# A folder whose code runs only on a miss adds itself to this list, and is optimized for size. What
# such code costs is mostly page faults and cache misses, and every static user carries it.
SMALL_FOLDERS =

libunspool_la_SOURCES =
libunspool_la_LIBADD = libinternal.la
libunspool_la_LDFLAGS = $(LIBRARY_LINK_FLAGS) -version-info 2:0:1 -Wl,-z,defs \
	-Wl,--version-script=$(srcdir)/src/unspool.map
EXTRA_libunspool_la_DEPENDENCIES = src/unspool.map src/walk_order.ld

# gold and mold cannot add to their own layout, and do without.
WALK_ORDER = -Wl,-T,$(srcdir)/src/walk_order.ld
libunspool_la_LDFLAGS += `$(CC) $(CFLAGS) $(LDFLAGS) -shared $(WALK_ORDER) -o /dev/null -x c /dev/null \
	2>/dev/null && echo $(WALK_ORDER)`

# The command holds its own copy of the library, so it runs from any prefix.
bin_PROGRAMS = unspool
unspool_SOURCES =
unspool_CPPFLAGS = $(AM_CPPFLAGS) -DBINDIR='"$(bindir)"' -DLIBDIR='"$(libdir)"'
unspool_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
unspool_LDFLAGS = $(LIBRARY_LINK_FLAGS)
unspool_LDADD = libinternal.la

# PROGRAM_TESTS and SCRIPT_TESTS are run by `make check`; the check_ lists are only built.
# EXTENDED_TESTS need more than compilers, cmocka, binutils and Python. They must be scripts, since
# automake writes a rule to run a program only if TESTS names it.
PROGRAM_TESTS =
SCRIPT_TESTS =
EXTENDED_TESTS =
check_LTLIBRARIES =
check_DATA =
if HOST_GLIBC
check_PROGRAMS = $(PROGRAM_TESTS)
TESTS = $(PROGRAM_TESTS) $(SCRIPT_TESTS)
LDADD = libinternal.la -lcmocka
else
check_PROGRAMS = $(ANY_LIBC_PROGRAM_TESTS)
TESTS = $(ANY_LIBC_PROGRAM_TESTS) $(ANY_LIBC_SCRIPT_TESTS)
LDADD = libinternal.la
endif
TEST_MODULE_FLAGS = -module -avoid-version -shared -rpath /nowhere

TEST_EXTENSIONS = .sh .py
TEST_TIMEOUT = timeout --kill-after=10 600
LOG_COMPILER = $(TEST_TIMEOUT) $(EMULATOR)
SH_LOG_COMPILER = $(TEST_TIMEOUT) bash
PY_LOG_COMPILER = $(TEST_TIMEOUT) /usr/bin/python3 -B
# A parallel make gives some jobs a broken pipe for input, which perf would read.
AM_TESTS_ENVIRONMENT = exec </dev/null; export SRCDIR='$(abs_srcdir)' BUILDDIR='$(abs_builddir)' \
	UNSPOOL='$(abs_builddir)/unspool' CC='$(CC)' CXX='$(CXX)' HOST_ARCH='$(HOST_ARCH)' \
	PYTHONPATH='$(abs_srcdir)/tests/support' $(if $(EMULATOR),EMULATOR='$(EMULATOR)');

# In the order of the layers: a folder uses only those before it.
include arch/local.mk
include src/base/local.mk
include src/os/local.mk
include src/compress/local.mk
include src/demangle/local.mk
include src/elf/local.mk
include src/pe/local.mk
include src/macho/local.mk
include src/debugfile/local.mk
include src/cfi/local.mk
include src/go/local.mk
include src/infer/local.mk
include src/cache/local.mk
include src/space/local.mk
include src/walk/local.mk
include src/local/local.mk
include src/jit/local.mk
include src/remote/local.mk
include src/dwarf/local.mk
include src/pdb/local.mk
include src/breakpad/local.mk
include src/symbol/local.mk
include src/script/local.mk
include src/print/local.mk
include src/trace/local.mk
include src/crash/local.mk
include src/eh/local.mk
include src/compat/local.mk
include src/preload/local.mk
include src/cli/local.mk

include tests/support/local.mk
include tests/arch/local.mk
include tests/base/local.mk
include tests/compress/local.mk
include tests/demangle/local.mk
include tests/cfi/local.mk
include tests/infer/local.mk
include tests/go/local.mk
include tests/cache/local.mk
include tests/local/local.mk
include tests/jit/local.mk
include tests/remote/local.mk
include tests/symbol/local.mk
include tests/script/local.mk
include tests/print/local.mk
include tests/trace/local.mk
include tests/crash/local.mk
include tests/eh/local.mk
include tests/compat/local.mk
include tests/cli/local.mk
include tests/record/local.mk
include tests/report/local.mk
include tests/faults/local.mk
include tests/limits/local.mk
include tests/model/local.mk
include tests/structure/local.mk
include tests/package/local.mk
include tests/fuzz/local.mk
include tests/bench/local.mk

include doc/local.mk
include build-aux/package.mk

$(addsuffix /libinternal_la-%.lo,$(SMALL_FOLDERS)): override CFLAGS := $(CFLAGS:-O2=$(SMALL_FLAGS))

CHECK_ALL_TESTS ?= $(TESTS) $(EXTENDED_TESTS)
check-all:
	@$(MAKE) --no-print-directory check TESTS='$(CHECK_ALL_TESTS)'

# One at a time, whatever -j says: benchmarks that share the machine measure each other.
bench: all
	@for benchmark in $(BENCHMARKS); do $(MAKE) --no-print-directory $$benchmark || exit; done

install-exec-hook: $(INSTALL_EXEC_HOOKS)
install-data-hook: $(INSTALL_DATA_HOOKS)
uninstall-hook: $(UNINSTALL_HOOKS)

clean-local:
	rm -rf $(CLEAN_DIRS)

.PHONY: $(PHONY_TARGETS)
