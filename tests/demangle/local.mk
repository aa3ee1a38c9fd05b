# The demangler.

PROGRAM_TESTS += tests/demangle/names
tests_demangle_names_LDADD = $(LDADD) -lpthread
check_PROGRAMS += tests/demangle/filter
tests_demangle_filter_LDADD = libinternal.la
SCRIPT_TESTS += tests/demangle/cxxfilt.py
EXTENDED_TESTS += tests/demangle/corpora.py
