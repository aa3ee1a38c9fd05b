# The libraries that the command preloads into other programs.

if BUILD_SHARED
# It shares libunspool.so with the program, so that reports know the program's generated code, its
# ring of last calls and its exception backtraces.
pkglib_LTLIBRARIES += libunspool-run.la
libunspool_run_la_SOURCES = \
	src/preload/exec.c \
	src/preload/follow.c \
	src/preload/preload.h \
	src/preload/program.c src/preload/program.h \
	src/preload/signals.c \
	src/preload/start.c \
	src/preload/threads.c \
	src/preload/throws.c
libunspool_run_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
# It takes its own copy of the reader of ELF from the archive. libtool would add all of libinternal.la.
libunspool_run_la_LDFLAGS = $(LIBRARY_LINK_FLAGS) -module -avoid-version -shared \
	-Wl,-rpath,'$$ORIGIN/..' -Wl,.libs/libinternal.a
libunspool_run_la_LIBADD = libunspool.la
endif
