# Programs that walk their own stacks.

check_LTLIBRARIES += tests/support/liblive.la
tests_support_liblive_la_SOURCES = tests/support/live.h tests/support/live.c tests/support/expect.c
LIVE_LINK = tests/support/liblive.la libinternal.la

# These run on every host: cross-built, under qemu, with musl and linked statically.
LIVE_TESTS = tests/live/stacks tests/live/cursor tests/live/caches tests/live/corruption
LIVE_PLUGINS =
LIVE_TESTS += tests/live/shortcuts
tests_live_shortcuts_LDADD = $(LIVE_LINK)
tests_live_stacks_LDADD = $(LIVE_LINK)
tests_live_cursor_LDADD = $(LIVE_LINK)
tests_live_caches_LDADD = $(LIVE_LINK)
tests_live_corruption_LDADD = $(LIVE_LINK)

if BUILD_SHARED
LIVE_PLUGINS += tests/live/plugin1.la tests/live/plugin2.la tests/live/plugin3.la \
	tests/live/plugin4.la
tests_live_plugin1_la_SOURCES = tests/live/plugin.c
tests_live_plugin2_la_SOURCES = tests/live/plugin.c
tests_live_plugin3_la_SOURCES = tests/live/plugin.c
tests_live_plugin4_la_SOURCES = tests/live/plugin.c
tests_live_plugin1_la_CPPFLAGS = $(AM_CPPFLAGS) -DPLUGIN=1
tests_live_plugin2_la_CPPFLAGS = $(AM_CPPFLAGS) -DPLUGIN=2
tests_live_plugin3_la_CPPFLAGS = $(AM_CPPFLAGS) -DPLUGIN=3
tests_live_plugin4_la_CPPFLAGS = $(AM_CPPFLAGS) -DPLUGIN=4
tests_live_plugin1_la_LDFLAGS = $(TEST_MODULE_FLAGS) -Wl,--build-id=0xb01d0001
tests_live_plugin2_la_LDFLAGS = $(TEST_MODULE_FLAGS) -Wl,--build-id=0xb01d0002
tests_live_plugin3_la_LDFLAGS = $(TEST_MODULE_FLAGS) -Wl,--build-id=none
tests_live_plugin4_la_LDFLAGS = $(TEST_MODULE_FLAGS) -Wl,--build-id=none

LIVE_TESTS += tests/live/libc tests/live/modules tests/live/random_trees
tests_live_libc_LDADD = $(LIVE_LINK)
EXTRA_tests_live_libc_DEPENDENCIES = $(LIVE_PLUGINS)
tests_live_modules_LDADD = $(LIVE_LINK)
tests_live_modules_LDFLAGS = -export-dynamic
EXTRA_tests_live_modules_DEPENDENCIES = $(LIVE_PLUGINS)
tests_live_random_trees_LDADD = $(LIVE_LINK)
EXTRA_tests_live_random_trees_DEPENDENCIES = $(LIVE_PLUGINS)
endif

PROGRAM_TESTS += $(LIVE_TESTS)
check_LTLIBRARIES += $(LIVE_PLUGINS)

# The rest need glibc and a real kernel.
PROGRAM_TESTS += tests/live/resources tests/live/storm tests/live/modules_older_libc
SCRIPT_TESTS += tests/live/layouts.sh
tests_live_resources_LDADD = $(LIVE_LINK)
tests_live_resources_LDFLAGS = -Wl,-z,now
tests_live_storm_LDADD = $(LIVE_LINK)

# Wrapping a weak reference leaves it undefined, as it is before glibc 2.35.
tests_live_modules_older_libc_SOURCES = tests/live/modules.c
tests_live_modules_older_libc_LDADD = $(LIVE_LINK)
tests_live_modules_older_libc_LDFLAGS = -export-dynamic -Wl,--wrap=_dl_find_object

if HOST_X86_64
PROGRAM_TESTS += tests/live/assembly_x86_64 tests/live/single_step_x86_64
PROGRAM_TESTS += tests/live/edges_x86_64
tests_live_edges_x86_64_LDADD = $(LIVE_LINK)
tests_live_assembly_x86_64_SOURCES = tests/live/assembly_x86_64.c tests/live/subjects_x86_64.S
tests_live_assembly_x86_64_LDADD = $(LIVE_LINK)
tests_live_single_step_x86_64_LDADD = $(LIVE_LINK)
tests_live_single_step_x86_64_LDFLAGS = -Wl,-z,lazy
endif

PHONY_TARGETS += check-live check-live-programs print-live-tests
check-live-programs: $(LIVE_TESTS)
check-live: check-live-programs
	@$(MAKE) --no-print-directory check-TESTS TESTS='$(LIVE_TESTS)' \
		check_PROGRAMS= check_LTLIBRARIES= check_DATA=
print-live-tests:
	@echo $(LIVE_TESTS)
