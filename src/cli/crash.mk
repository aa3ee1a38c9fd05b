# `unspool fix`, and `unspool run` with the library that it preloads.
unspool_SOURCES += src/cli/breakpad.c src/cli/breakpad.h src/cli/fix.c src/cli/fix_frame.c \
	src/cli/fix_frame.h src/cli/fix_line.c src/cli/fix_line.h src/cli/fix_modules.c \
	src/cli/fix_modules.h src/cli/run.c

if BUILD_SHARED
# It shares libunspool.so with the program, so that reports know the program's generated code, its
# ring of last calls and its exception backtraces.
pkglib_LTLIBRARIES += libunspool-run.la
libunspool_run_la_SOURCES = src/cli/preload/preload.h src/cli/preload/signals.c \
	src/cli/preload/threads.c src/cli/preload/throws.c
libunspool_run_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
libunspool_run_la_LDFLAGS = $(LIBRARY_LINK_FLAGS) -module -avoid-version -shared \
	-Wl,-rpath,'$$ORIGIN/..'
libunspool_run_la_LIBADD = libunspool.la
endif
