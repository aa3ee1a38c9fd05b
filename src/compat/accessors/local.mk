# libunwind-ptrace and libunwind-coredump: accessors for targets that unspool reads by itself.

noinst_LTLIBRARIES += libcompat_accessors.la libcompat_ptrace.la libcompat_coredump.la
libcompat_accessors_la_SOURCES = src/compat/accessors/accessors.c
libcompat_ptrace_la_SOURCES = src/compat/accessors/ptrace.c
libcompat_coredump_la_SOURCES = src/compat/accessors/coredump.c
libcompat_accessors_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
libcompat_ptrace_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
libcompat_coredump_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)

# Each takes its own copy of the few internal functions that it uses: those for /proc, or for ELF.
$(COMPAT)/libunwind-ptrace.so.0: src/compat/accessors/ptrace.map libcompat_ptrace.la \
		libcompat_accessors.la $(COMPAT_NEEDS)
	$(COMPAT_LINK) .libs/libinternal.a

$(COMPAT)/libunwind-coredump.so.0: src/compat/accessors/coredump.map libcompat_coredump.la \
		libcompat_accessors.la $(COMPAT_NEEDS)
	$(COMPAT_LINK) .libs/libinternal.a
