# Walks that meet failing system calls, limits, sandboxes and memory checkers.

if BUILD_SHARED

# The programs are beside the plug-ins that they load.
PROGRAM_TESTS += tests/live/hardship
tests_live_hardship_SOURCES = tests/faults/hardship.c tests/faults/survey.c tests/faults/survey.h
tests_live_hardship_LDADD = $(LIVE_LINK)
tests_live_hardship_LDFLAGS = -Wl,-z,now
EXTRA_tests_live_hardship_DEPENDENCIES = $(LIVE_PLUGINS)

if HOST_X86_64
INJECTOR = tests/faults/injector_x86_64.c tests/faults/injector.h tests/faults/allocator.c \
	tests/faults/allocator.h
PROGRAM_TESTS += tests/live/injection tests/faults/runtime
tests_live_injection_SOURCES = tests/faults/injection_x86_64.c tests/faults/survey.c $(INJECTOR)
tests_live_injection_CFLAGS = $(AM_CFLAGS) -g
tests_live_injection_LDADD = $(LIVE_LINK)
EXTRA_tests_live_injection_DEPENDENCIES = $(LIVE_PLUGINS)
tests_faults_runtime_SOURCES = tests/faults/runtime_x86_64.c tests/runtime/generate.c \
	tests/runtime/templates.S $(INJECTOR)
tests_faults_runtime_LDADD = $(LIVE_LINK)

SCRIPT_TESTS += tests/faults/checkers.sh tests/faults/command.py
endif

endif
