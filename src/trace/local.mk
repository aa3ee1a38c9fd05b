# The event log, the ring of last calls, stack IDs and exception backtraces.

pkginclude_HEADERS += include/unspool/exception.h include/unspool/log.h \
	include/unspool/probe.h include/unspool/ring.h include/unspool/stack_id.h \
	include/unspool/trace.h

pkginclude_HEADERS += include/unspool/cgo.h

libinternal_la_SOURCES += \
	src/trace/cgo.c \
	src/trace/exception.c src/trace/exception.h \
	src/trace/ring.c src/trace/ring.h \
	src/trace/ring_print.c \
	src/trace/ring_strings.c \
	src/trace/stack_id.c \
	src/trace/stack_table.c src/trace/stack_table.h

# Static, so that the hooks are direct calls, and position-independent, for instrumented libraries.
lib_LTLIBRARIES += libunspool-ring.la
libunspool_ring_la_SOURCES = src/trace/ring_hooks.c
libunspool_ring_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS) -fPIC
libunspool_ring_la_LDFLAGS = -static

include src/trace/log/local.mk
