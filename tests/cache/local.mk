# The lock-free table.

PROGRAM_TESTS += tests/cache/table
