PROGRAM_TESTS += tests/unit/compress tests/unit/print tests/unit/raise
SCRIPT_TESTS += tests/crash/fix.py
if BUILD_SHARED
SCRIPT_TESTS += tests/crash/reports.py
endif

EXTRA_PROGRAMS += tests/bench/decoders
tests_bench_decoders_LDADD = libinternal.la -lz -ldeflate -lzstd -llzma
BENCHMARKS += bench-decoders
CLEANFILES += tests/bench/libc.debug tests/bench/libc.debug_info
bench-decoders: tests/bench/decoders
	@id=$$(readelf -n $$($(CC) -print-file-name=libc.so.6) | sed -n 's|.*Build ID: \(..\)|\1/|p'); \
	objcopy --decompress-debug-sections /usr/lib/debug/.build-id/$$id.debug tests/bench/libc.debug
	@objcopy --dump-section .debug_info=tests/bench/libc.debug_info tests/bench/libc.debug
	@tests/bench/decoders tests/bench/libc.debug_info
