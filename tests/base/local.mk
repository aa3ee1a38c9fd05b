# The reader, containers and text.

PROGRAM_TESTS += tests/base/base tests/base/intervals
