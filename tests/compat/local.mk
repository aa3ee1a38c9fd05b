# Programs written for libunwind, and Debian's own clients of it, on the drop-in.

if BUILD_SHARED

CLIENT_INCLUDES = $(AM_CPPFLAGS) -I$(srcdir)/include/compat
CLIENT_LINK_FLAGS = -Wl,-rpath,'$$ORIGIN/../../$(COMPAT):$$ORIGIN/../../lib'
CLIENT_LINK = tests/support/liblive.la -L$(COMPAT) -lunwind

# This one runs on every host that has shared libraries.
LIVE_TESTS += tests/compat/local
tests_compat_local_CPPFLAGS = $(CLIENT_INCLUDES)
tests_compat_local_LDFLAGS = $(CLIENT_LINK_FLAGS)
tests_compat_local_LDADD = $(CLIENT_LINK) -Llib -l:libunspool.so.1
EXTRA_tests_compat_local_DEPENDENCIES = $(COMPAT_FILES)

PROGRAM_TESTS += tests/compat/tracer
tests_compat_tracer_CPPFLAGS = $(CLIENT_INCLUDES)
tests_compat_tracer_LDFLAGS = $(CLIENT_LINK_FLAGS)
tests_compat_tracer_LDADD = $(CLIENT_LINK) -lunwind-generic -lunwind-ptrace
EXTRA_tests_compat_tracer_DEPENDENCIES = $(COMPAT_FILES)

if HOST_X86_64
PROGRAM_TESTS += tests/compat/dynamic_x86_64
tests_compat_dynamic_x86_64_CPPFLAGS = $(CLIENT_INCLUDES)
tests_compat_dynamic_x86_64_LDFLAGS = $(CLIENT_LINK_FLAGS)
tests_compat_dynamic_x86_64_LDADD = $(CLIENT_LINK)
EXTRA_tests_compat_dynamic_x86_64_DEPENDENCIES = $(COMPAT_FILES)
endif

EXTENDED_TESTS += tests/compat/abi.sh tests/compat/project.sh tests/compat/programs.py

endif
