# Walks that meet failing system calls, limits, sandboxes and memory checkers.

if BUILD_SHARED

PROGRAM_TESTS += tests/faults/sandbox
tests_faults_sandbox_SOURCES = tests/faults/sandbox.c tests/faults/survey.c tests/faults/survey.h
tests_faults_sandbox_LDADD = $(LIVE_LINK)
tests_faults_sandbox_LDFLAGS = -Wl,-z,now
EXTRA_tests_faults_sandbox_DEPENDENCIES = $(LIVE_PLUGINS)

if HOST_X86_64
INJECTOR = tests/faults/injector_x86_64.c tests/faults/injector.h tests/faults/allocator.c \
	tests/faults/allocator.h
PROGRAM_TESTS += tests/faults/runtime
if HOST_GLIBC
check_PROGRAMS += tests/faults/injection
EXTENDED_TESTS += tests/faults/injection.sh
endif
tests_faults_injection_SOURCES = tests/faults/injection_x86_64.c tests/faults/survey.c $(INJECTOR)
tests_faults_injection_CFLAGS = $(AM_CFLAGS) -g
tests_faults_injection_LDADD = $(LIVE_LINK)
EXTRA_tests_faults_injection_DEPENDENCIES = $(LIVE_PLUGINS)
tests_faults_runtime_SOURCES = tests/faults/runtime_x86_64.c tests/jit/generate.c \
	tests/jit/templates.S $(INJECTOR)
tests_faults_runtime_LDADD = $(LIVE_LINK)

EXTENDED_TESTS += tests/faults/checkers.sh tests/faults/command.py
endif

endif
