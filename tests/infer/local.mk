# Inference, held to real CFI, objdump and shadow stacks.

PROGRAM_TESTS += tests/infer/entry

check_PROGRAMS += tests/infer/oracle
tests_infer_oracle_LDADD = libinternal.la
PROGRAM_TESTS += tests/infer/guesses
SCRIPT_TESTS += tests/infer/oracle.py tests/infer/compilers.sh

# These give the figures in doc/inference.md. They take minutes, and need the packages in
# build-aux/packages/bench-inference.txt.
PHONY_TARGETS += sweep-inference sweep-assembly
sweep-inference: tests/infer/oracle
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/infer/oracle.py --sweep
sweep-assembly: unspool
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/infer/libraries.py

check_LTLIBRARIES += tests/infer/libsubject.la
tests_infer_libsubject_la_SOURCES = tests/infer/subject.c tests/infer/subject.h
tests_infer_libsubject_la_CFLAGS = -std=gnu11 $(WARNINGS) -fno-asynchronous-unwind-tables \
	-fno-unwind-tables -fomit-frame-pointer
# With -g the compiler would write the tables into .debug_frame.
$(tests_infer_libsubject_la_OBJECTS): override CFLAGS += -g0

LIVE_TESTS += tests/infer/samples
tests_infer_samples_LDADD = tests/infer/libsubject.la $(LIVE_LINK)

if HOST_X86_64
PROGRAM_TESTS += tests/infer/assembly_x86_64
tests_infer_assembly_x86_64_SOURCES = tests/infer/assembly_x86_64.c tests/infer/routines_x86_64.S
tests_infer_assembly_x86_64_LDADD = $(LIVE_LINK)
tests_infer_assembly_x86_64_LDFLAGS = -Wl,-z,now

# The shared library also looks for debug files where there is no table, which takes more stack.
PROGRAM_TESTS += tests/infer/assembly_shared
tests_infer_assembly_shared_SOURCES = $(tests_infer_assembly_x86_64_SOURCES)
tests_infer_assembly_shared_LDADD = tests/support/liblive.la libunspool.la
tests_infer_assembly_shared_LDFLAGS = -Wl,-z,now
endif
