# Programs written for libunwind, and Debian's own clients of it, on the drop-in.

if BUILD_SHARED

CLIENT_INCLUDES = $(AM_CPPFLAGS) -I$(srcdir)/include/compat
CLIENT_LINK_FLAGS = -Wl,-rpath,'$$ORIGIN/../../$(COMPAT):$$ORIGIN/../../lib'
CLIENT_LINK = tests/support/liblive.la -L$(COMPAT) -lunwind

# This one runs on every host that has shared libraries.
LIVE_TESTS += tests/clients/local
tests_clients_local_CPPFLAGS = $(CLIENT_INCLUDES)
tests_clients_local_LDFLAGS = $(CLIENT_LINK_FLAGS)
tests_clients_local_LDADD = $(CLIENT_LINK) -Llib -l:libunspool.so.1
EXTRA_tests_clients_local_DEPENDENCIES = $(COMPAT_FILES)

PROGRAM_TESTS += tests/clients/tracer
tests_clients_tracer_CPPFLAGS = $(CLIENT_INCLUDES)
tests_clients_tracer_LDFLAGS = $(CLIENT_LINK_FLAGS)
tests_clients_tracer_LDADD = $(CLIENT_LINK) -lunwind-generic -lunwind-ptrace
EXTRA_tests_clients_tracer_DEPENDENCIES = $(COMPAT_FILES)

if HOST_X86_64
PROGRAM_TESTS += tests/clients/dynamic_x86_64
tests_clients_dynamic_x86_64_CPPFLAGS = $(CLIENT_INCLUDES)
tests_clients_dynamic_x86_64_LDFLAGS = $(CLIENT_LINK_FLAGS)
tests_clients_dynamic_x86_64_LDADD = $(CLIENT_LINK)
EXTRA_tests_clients_dynamic_x86_64_DEPENDENCIES = $(COMPAT_FILES)
endif

SCRIPT_TESTS += tests/clients/abi.sh tests/clients/project.sh tests/clients/programs.py

endif
