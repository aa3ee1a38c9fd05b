# Tests of remote address spaces.
