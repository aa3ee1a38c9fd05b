# Frames as text.

PROGRAM_TESTS += tests/print/print
tests_print_print_CFLAGS = $(AM_CFLAGS) -g
