# `unspool record`, and perf's files.

if BUILD_SHARED
SCRIPT_TESTS += tests/record/record.py
endif
EXTENDED_TESTS += tests/record/peers.py
