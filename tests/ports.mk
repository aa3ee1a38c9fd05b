# What the host alone can check of the ports. tests/ports/matrix does the rest.
PROGRAM_TESTS += tests/unit/descriptions tests/unit/exidx
