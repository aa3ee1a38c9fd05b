# What the host alone can check of the ports. tests/ports/matrix does the rest.
PROGRAM_TESTS += tests/unit/descriptions tests/unit/exidx

CLEAN_DIRS += matrix

if HOST_X86_64
BENCHMARKS += bench-i386
bench-i386: static/libunspool.a unspool
	@UNSPOOL_BUILD=. /usr/bin/python3 -B $(srcdir)/tests/ports/bench.py
endif
