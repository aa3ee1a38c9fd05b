# Generated code.

GENERATOR = tests/jit/generate.h tests/jit/generate.c tests/jit/templates.S

PROGRAM_TESTS += tests/jit/cfi_builder tests/jit/registry

LIVE_TESTS += tests/jit/jit
tests_jit_jit_SOURCES = tests/jit/jit.c $(GENERATOR)
tests_jit_jit_LDADD = $(LIVE_LINK)

SCRIPT_TESTS += tests/jit/example.sh

if BUILD_SHARED
PROGRAM_TESTS += tests/jit/soak
tests_jit_soak_SOURCES = tests/jit/soak.c $(GENERATOR)
tests_jit_soak_LDADD = $(LIVE_LINK)
EXTRA_tests_jit_soak_DEPENDENCIES = $(LIVE_PLUGINS)
EXTENDED_TESTS += tests/jit/races.sh
endif
