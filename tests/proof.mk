# Tests of robustness.
