# Manual pages and examples on the symbolizer.
