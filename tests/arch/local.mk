# What the host alone can check of the ports. tests/arch/matrix does the rest.

PROGRAM_TESTS += tests/arch/descriptions
CLEAN_DIRS += matrix

if HOST_X86_64
BENCHMARKS += bench-i386
bench-i386: static/libunspool.a unspool
	@UNSPOOL_BUILD=. /usr/bin/python3 -B $(srcdir)/tests/arch/bench.py
endif
