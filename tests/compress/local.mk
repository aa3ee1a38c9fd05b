# The decompressors.

if HOST_GLIBC
check_PROGRAMS += tests/compress/compress
EXTENDED_TESTS += tests/compress/tools.sh
endif
