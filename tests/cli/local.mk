# What the subcommands share, and `unspool cfi`.

PROGRAM_TESTS += tests/cli/output
tests_cli_output_SOURCES = tests/cli/output.c src/cli/output.c

SCRIPT_TESTS += tests/cli/readelf.py
EXTENDED_TESTS += tests/cli/cfi.sh tests/cli/conventions.sh
