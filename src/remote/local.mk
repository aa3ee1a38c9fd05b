# Live processes, core files and stack snapshots.
pkginclude_HEADERS += include/unspool/remote.h
libinternal_la_SOURCES += \
	src/remote/area.c src/remote/area.h \
	src/remote/callbacks.c \
	src/remote/capture.c \
	src/remote/core.c src/remote/core.h src/remote/core_loader.c src/remote/core_notes.c \
	src/remote/discover.c \
	src/remote/fde.c src/remote/fde.h \
	src/remote/gdb_jit.c \
	src/remote/generated.c src/remote/generated.h \
	src/remote/halt.c src/remote/halt.h \
	src/remote/pages.c src/remote/pages.h \
	src/remote/perf_map.c src/remote/perf_map.h \
	src/remote/process.c src/remote/process.h src/remote/process_memory.c \
	src/remote/procfs.c src/remote/procfs.h \
	src/remote/ranges.c src/remote/ranges.h \
	src/remote/registers.c src/remote/registers.h \
	src/remote/registry.c \
	src/remote/remote.c src/remote/remote.h \
	src/remote/threads.c src/remote/threads.h
