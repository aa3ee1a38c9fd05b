# libunspool-eh. It is a client of libunspool.so, so that they share one registry and one cache.
# ARM has an exception ABI of its own.
if BUILD_SHARED
if !HOST_ARM
lib_LTLIBRARIES += libunspool-eh.la
libunspool_eh_la_SOURCES = src/eh/abi.h src/eh/context.h src/eh/context.c src/eh/frames.c \
	src/eh/phases.c
libunspool_eh_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS) -DLIBGCC_RELEASE=$(LIBGCC_RELEASE)
libunspool_eh_la_LIBADD = libunspool.la
libunspool_eh_la_LDFLAGS = $(LIBRARY_LINK_FLAGS) -version-info 1:1:0 -Wl,-z,defs \
	-Wl,--version-script=$(srcdir)/src/eh/exports.map -Wl,-rpath,'$$ORIGIN'
EXTRA_libunspool_eh_la_DEPENDENCIES = src/eh/exports.map
endif
endif
