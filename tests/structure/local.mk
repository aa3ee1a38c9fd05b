# The project's own rules: layers, signal safety, exports and the ABI.

PROGRAM_TESTS += tests/structure/conventions
SCRIPT_TESTS += tests/structure/layers.py tests/structure/signal_safety.py \
	tests/structure/exports.py tests/structure/headers.sh tests/structure/abi.py \
	tests/structure/manual.py

PHONY_TARGETS += update-abi
update-abi:
	$(AM_TESTS_ENVIRONMENT) $(PY_LOG_COMPILER) $(srcdir)/tests/structure/abi.py --update
