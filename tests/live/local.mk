# Programs that walk their own stacks.

check_LTLIBRARIES += tests/support/liblive.la
tests_support_liblive_la_SOURCES = tests/support/live.h tests/support/live.c tests/support/expect.c
LIVE_LINK = tests/support/liblive.la libinternal.la

# These run on every host: cross-built, under qemu, with musl and linked statically.
LIVE_TESTS = tests/live/stacks tests/live/cursor tests/live/caches tests/live/corruption
LIVE_PLUGINS =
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

LIVE_TESTS += tests/live/modules tests/live/random_trees
tests_live_modules_LDADD = $(LIVE_LINK)
tests_live_modules_LDFLAGS = -export-dynamic
EXTRA_tests_live_modules_DEPENDENCIES = $(LIVE_PLUGINS)
tests_live_random_trees_LDADD = $(LIVE_LINK)
EXTRA_tests_live_random_trees_DEPENDENCIES = $(LIVE_PLUGINS)
endif

PROGRAM_TESTS += $(LIVE_TESTS)
check_LTLIBRARIES += $(LIVE_PLUGINS)

PHONY_TARGETS += check-live check-live-programs print-live-tests
check-live-programs: $(LIVE_TESTS)
check-live: check-live-programs
	@$(MAKE) --no-print-directory check-TESTS TESTS='$(LIVE_TESTS)' \
		check_PROGRAMS= check_LTLIBRARIES= check_DATA=
print-live-tests:
	@echo $(LIVE_TESTS)
