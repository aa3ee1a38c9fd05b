# Programs that walk their own stacks.

LIVE_TESTS += tests/local/stacks tests/local/cursor tests/local/caches tests/local/corruption
LIVE_TESTS += tests/local/shortcuts
tests_local_shortcuts_LDADD = $(LIVE_LINK)
tests_local_stacks_LDADD = $(LIVE_LINK)
tests_local_cursor_LDADD = $(LIVE_LINK)
tests_local_caches_LDADD = $(LIVE_LINK)
tests_local_corruption_LDADD = $(LIVE_LINK)

if BUILD_SHARED
LIVE_TESTS += tests/local/libc tests/local/modules tests/local/random_trees
tests_local_libc_LDADD = $(LIVE_LINK)
EXTRA_tests_local_libc_DEPENDENCIES = $(LIVE_PLUGINS)
tests_local_modules_LDADD = $(LIVE_LINK)
tests_local_modules_LDFLAGS = -export-dynamic
EXTRA_tests_local_modules_DEPENDENCIES = $(LIVE_PLUGINS)
tests_local_random_trees_LDADD = $(LIVE_LINK)
EXTRA_tests_local_random_trees_DEPENDENCIES = $(LIVE_PLUGINS)
LIVE_TESTS += tests/local/rewritten
tests_local_rewritten_LDADD = $(LIVE_LINK)
# Lazy binding would search the library that has been cut short.
tests_local_rewritten_LDFLAGS = -Wl,-z,now
EXTRA_tests_local_rewritten_DEPENDENCIES = $(LIVE_PLUGINS)
endif

# The rest need glibc and a real kernel.
PROGRAM_TESTS += tests/local/resources tests/local/storm tests/local/modules_older_libc
EXTENDED_TESTS += tests/local/layouts.sh
PROGRAM_TESTS += tests/local/vanishing
tests_local_vanishing_LDADD = $(LIVE_LINK)
tests_local_vanishing_LDFLAGS = -Wl,-z,now
EXTRA_tests_local_vanishing_DEPENDENCIES = $(LIVE_PLUGINS)
tests_local_resources_LDADD = $(LIVE_LINK)
tests_local_resources_LDFLAGS = -Wl,-z,now
PROGRAM_TESTS += tests/local/system_calls
tests_local_system_calls_LDADD = $(LIVE_LINK)
tests_local_system_calls_LDFLAGS = -Wl,-z,now
tests_local_storm_LDADD = $(LIVE_LINK)

# Wrapping a weak reference leaves it undefined, as these are before glibc 2.32.
tests_local_modules_older_libc_SOURCES = tests/local/modules.c
tests_local_modules_older_libc_LDADD = $(LIVE_LINK)
tests_local_modules_older_libc_LDFLAGS = -export-dynamic \
	-Wl,--wrap=_dl_find_object,--wrap=__libc_single_threaded

if HOST_X86_64
PROGRAM_TESTS += tests/local/assembly_x86_64 tests/local/single_step_x86_64
PROGRAM_TESTS += tests/local/edges_x86_64 tests/local/false_frames_x86_64
tests_local_false_frames_x86_64_LDADD = $(LIVE_LINK)
tests_local_edges_x86_64_LDADD = $(LIVE_LINK)
tests_local_assembly_x86_64_SOURCES = tests/local/assembly_x86_64.c tests/local/subjects_x86_64.S
tests_local_assembly_x86_64_LDADD = $(LIVE_LINK)
tests_local_single_step_x86_64_LDADD = $(LIVE_LINK)
tests_local_single_step_x86_64_LDFLAGS = -Wl,-z,lazy
endif

LIVE_TESTS += tests/local/fibers
tests_local_fibers_SOURCES = tests/local/fibers.c $(GENERATOR)
tests_local_fibers_LDADD = $(LIVE_LINK)

PROGRAM_TESTS += tests/local/shadow_stack
tests_local_shadow_stack_LDADD = $(LIVE_LINK)
tests_local_shadow_stack_LDFLAGS = -Wl,--wrap=host_resume

EXTENDED_TESTS += tests/local/ocaml.sh
