# Tests of the symbolizer.
