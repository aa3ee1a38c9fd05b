# Crash reports, `unspool run` and `unspool fix`.

EXTENDED_TESTS += tests/crash/fix.py
if BUILD_SHARED
EXTENDED_TESTS += tests/crash/reports.py tests/crash/harmless.py
endif
