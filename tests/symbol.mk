# Tests and benchmarks of names, lines and inlined calls.

PROGRAM_TESTS += tests/unit/intervals
SCRIPT_TESTS += tests/symbol/accuracy.py tests/symbol/api.sh tests/symbol/command.py \
	tests/symbol/damage.py tests/symbol/files.py tests/symbol/formats.py

BENCHMARKS += bench-symbols
bench-symbols: unspool$(EXEEXT)
	@python3 -B $(srcdir)/tests/bench/symbols.py ./unspool$(EXEEXT)

SCRIPT_TESTS += tests/limits/manual.py tests/limits/refusals.py

BENCHMARKS += bench-growth
bench-growth: unspool$(EXEEXT)
	@$(AM_TESTS_ENVIRONMENT) python3 -B $(srcdir)/tests/bench/growth.py
