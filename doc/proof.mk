# Manual pages and examples on robustness.
