# Tests of the libunwind drop-in.
