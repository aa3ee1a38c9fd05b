# Tests and benchmarks of what language runtimes use: generated code, fibers and exceptions.

GENERATOR = tests/runtime/generate.h tests/runtime/generate.c tests/runtime/templates.S

PROGRAM_TESTS += tests/unit/cfi_builder tests/unit/jit_registry

LIVE_TESTS += tests/runtime/jit tests/runtime/fibers
tests_runtime_jit_SOURCES = tests/runtime/jit.c $(GENERATOR)
tests_runtime_jit_LDADD = $(LIVE_LINK)
tests_runtime_fibers_SOURCES = tests/runtime/fibers.c $(GENERATOR)
tests_runtime_fibers_LDADD = $(LIVE_LINK)

PROGRAM_TESTS += tests/runtime/shadow_stack
tests_runtime_shadow_stack_LDADD = $(LIVE_LINK)
tests_runtime_shadow_stack_LDFLAGS = -Wl,--wrap=host_resume

SCRIPT_TESTS += tests/runtime/example.sh tests/runtime/ocaml.sh
SCRIPT_TESTS += tests/model/cache.sh tests/model/jit.sh

if BUILD_SHARED
# It is built beside the plug-ins that it loads.
PROGRAM_TESTS += tests/live/soak
tests_live_soak_SOURCES = tests/runtime/soak.c $(GENERATOR)
tests_live_soak_LDADD = $(LIVE_LINK)
EXTRA_tests_live_soak_DEPENDENCIES = $(LIVE_PLUGINS)
SCRIPT_TESTS += tests/runtime/races.sh

if !HOST_ARM
SCRIPT_TESTS += tests/runtime/exceptions.sh tests/runtime/languages.sh

EXTRA_PROGRAMS += tests/bench/throw
tests_bench_throw_SOURCES = tests/bench/throw.cc $(GENERATOR)
tests_bench_throw_LDADD = libunspool.la -lpthread
BENCHMARKS += bench-runtime
endif
endif

bench-runtime: tests/bench/throw libunspool-eh.la
	$(srcdir)/tests/bench/runtime .
