# `unspool report`.

EXTENDED_TESTS += tests/report/report.py
