# Tests of the libunwind drop-in.
include tests/clients/local.mk
