# Benchmarks, each beside a peer.

# WALK_PARTS chooses among shapes, places, scale and real.
BENCHMARKS += bench-walk
CLEAN_DIRS += bench-walk.d
bench-walk: all
	@$(MAKE) --silent install DESTDIR='$(abs_builddir)/bench-walk.d' >/dev/null 2>&1
	@CC='$(CC)' python3 -B $(srcdir)/tests/bench/walk/run.py 'bench-walk.d$(libdir)' bench-walk.d \
		$(WALK_PARTS)

EXTRA_PROGRAMS += tests/bench/decoders
tests_bench_decoders_LDADD = libinternal.la -lz -ldeflate -lzstd -llzma
BENCHMARKS += bench-decoders
CLEANFILES += tests/bench/libc.debug tests/bench/libc.debug_info
bench-decoders: tests/bench/decoders
	@id=$$(readelf -n $$($(CC) -print-file-name=libc.so.6) | sed -n 's|.*Build ID: \(..\)|\1/|p'); \
	objcopy --decompress-debug-sections /usr/lib/debug/.build-id/$$id.debug tests/bench/libc.debug
	@objcopy --dump-section .debug_info=tests/bench/libc.debug_info tests/bench/libc.debug
	@tests/bench/decoders tests/bench/libc.debug_info

EXTRA_PROGRAMS += tests/bench/demangle
tests_bench_demangle_LDADD = libinternal.la -lstdc++
BENCHMARKS += bench-demangle
bench-demangle: tests/bench/demangle
	@for file in $$($(CXX) -print-file-name=libstdc++.so) \
			$$(clang -print-resource-dir)/../../libclang-cpp.so.* $$(command -v node); do \
		printf '%s: ' $${file##*/}; \
		nm -Dj --without-symbol-versions $$file | grep ^_Z | tests/bench/demangle || exit; \
	done

EXTRA_PROGRAMS += tests/bench/stack_id
tests_bench_stack_id_LDADD = libinternal.la
BENCHMARKS += bench-stack-id
bench-stack-id: tests/bench/stack_id
	@tests/bench/stack_id

EXTRA_PROGRAMS += tests/bench/print
tests_bench_print_LDADD = libinternal.la
BENCHMARKS += bench-print
bench-print: tests/bench/print
	@tests/bench/print

BENCHMARKS += bench-symbols
bench-symbols: unspool$(EXEEXT)
	@python3 -B $(srcdir)/tests/bench/symbols.py ./unspool$(EXEEXT)

BENCHMARKS += bench-python
bench-python: unspool$(EXEEXT)
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/bench/python_stack.py

# The tests of limits again, with one second of CPU time for each refusal.
BENCHMARKS += bench-limits
bench-limits:
	@LIMIT_CPU_SECONDS=1 $(MAKE) --no-print-directory check \
		TESTS='tests/limits/library tests/limits/refusals.py tests/symbol/damage.py'

BENCHMARKS += bench-growth
bench-growth: unspool$(EXEEXT)
	@$(AM_TESTS_ENVIRONMENT) python3 -B $(srcdir)/tests/bench/growth.py

if HOST_X86_64
EXTRA_PROGRAMS += tests/bench/snapshots tests/bench/stopped
tests_bench_snapshots_LDADD = libinternal.la -lunwind-x86_64 -lunwind
tests_bench_stopped_LDADD = libinternal.la
BENCHMARKS += bench-remote
bench-remote: tests/bench/snapshots tests/bench/stopped
	@tests/bench/snapshots
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/bench/stack.py tests/bench/stopped
endif

if BUILD_SHARED
EXTRA_PROGRAMS += tests/bench/trace
tests_bench_trace_LDADD = libunspool.la
tests_bench_trace_LDFLAGS = -no-install
BENCHMARKS += bench-trace
bench-trace: tests/bench/trace unspool
	@tests/bench/trace
	@/usr/bin/python3 -B $(srcdir)/tests/bench/profiler.py ./unspool

BENCHMARKS += bench-record
bench-record: unspool
	@folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
		/usr/bin/python3 -B $(srcdir)/tests/bench/record.py ./unspool "$$folder"
endif

if BUILD_SHARED
if !HOST_ARM
EXTRA_PROGRAMS += tests/bench/throw
tests_bench_throw_SOURCES = tests/bench/throw.cc $(GENERATOR)
tests_bench_throw_LDADD = libunspool.la -lpthread
BENCHMARKS += bench-runtime
endif
endif

bench-runtime: tests/bench/throw libunspool-eh.la
	$(srcdir)/tests/bench/runtime .

if BUILD_SHARED
# CLIENTS chooses among them by name.
BENCHMARKS += bench-clients
bench-clients: all
	@python3 -B $(srcdir)/tests/bench/clients/run.py $(abs_builddir)/unspool$(EXEEXT) $(CLIENTS)

EXTRA_PROGRAMS += tests/bench/tracer
tests_bench_tracer_LDADD = -lunwind-ptrace -lunwind-generic -lunwind
BENCHMARKS += bench-tracer
bench-tracer: tests/bench/tracer compat
	@theirs=$$(tests/bench/tracer) && ours=$$(LD_LIBRARY_PATH=$(COMPAT) tests/bench/tracer) && \
	echo $$ours $$theirs | $(AWK) '{ printf "A handle for each sample: %s us, against %s with libunwind: %.1f times as fast\n", $$1, $$2, $$2 / $$1 }'
endif

# The same program with and without unwind tables.
EXTRA_PROGRAMS += tests/bench/described tests/bench/inferred
tests_bench_described_SOURCES = tests/bench/inferred.c
tests_bench_described_LDADD = libinternal.la
tests_bench_inferred_CFLAGS = $(tests_infer_libsubject_la_CFLAGS)
tests_bench_inferred_LDADD = libinternal.la
$(tests_bench_inferred_OBJECTS): override CFLAGS += -g0
BENCHMARKS += bench-inference
bench-inference: tests/bench/described tests/bench/inferred
	@for program in $^; do echo $${program##*/}; $$program || exit; done
