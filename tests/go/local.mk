# Go programs, against runtime.Callers.

CLEAN_DIRS += go.d
EXTENDED_TESTS += tests/go/stacks.py tests/go/releases.py

PHONY_TARGETS += check-go-oldest check-go-ports
check-go-oldest: unspool$(EXEEXT)
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/go/releases.py 1.18
check-go-ports: unspool$(EXEEXT)
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/go/ports.py

PROGRAM_TESTS += tests/go/callbacks
SCRIPT_TESTS += tests/go/table.py
