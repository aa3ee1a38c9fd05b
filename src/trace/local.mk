# The event log, the ring of last calls, and the profiler's preloaded library.

pkginclude_HEADERS += include/unspool/log.h include/unspool/probe.h include/unspool/ring.h \
	include/unspool/trace.h

libinternal_la_SOURCES += \
	src/trace/buffer.h \
	src/trace/clock.h \
	src/trace/events.c src/trace/events.h \
	src/trace/format.c src/trace/format.h \
	src/trace/log.c \
	src/trace/process.c \
	src/trace/ring.c src/trace/ring.h src/trace/ring_print.c src/trace/ring_strings.c \
	src/trace/sink.c src/trace/sink.h \
	src/trace/stack.c src/trace/stack.h \
	src/trace/trace.c \
	src/trace/writer.c src/trace/writer.h

# Static, so that the hooks are direct calls, and position-independent, for instrumented libraries.
lib_LTLIBRARIES += libunspool-ring.la
libunspool_ring_la_SOURCES = src/trace/ring_hooks.c
libunspool_ring_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS) -fPIC
libunspool_ring_la_LDFLAGS = -static

if BUILD_SHARED
# Linked past libtool, which would record the prefix: libunspool.so is found from $ORIGIN, beside
# this library in a build tree and above it once installed.
pkglib_LTLIBRARIES += libunspool-record.la
libunspool_record_la_SOURCES = src/trace/record_preload.c
libunspool_record_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
libunspool_record_la_LDFLAGS = $(LIBRARY_LINK_FLAGS) -module -avoid-version -shared -Wl,-z,defs \
	-Wl,.libs/libunspool.so '-Wl,-rpath,$$ORIGIN:$$ORIGIN/..'
EXTRA_libunspool_record_la_DEPENDENCIES = libunspool.la
endif
