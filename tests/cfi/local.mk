# Call frame information, from bytes that the tests build.

PROGRAM_TESTS += tests/cfi/entry tests/cfi/exidx tests/cfi/expression tests/cfi/program

LIVE_TESTS += tests/cfi/usual
tests_cfi_usual_LDADD = $(LIVE_LINK)
