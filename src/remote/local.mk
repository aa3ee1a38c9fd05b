# Other address spaces: what they share, and snapshots.

pkginclude_HEADERS += include/unspool/remote.h

libinternal_la_SOURCES += \
	src/remote/area.c src/remote/area.h \
	src/remote/callbacks.c \
	src/remote/discover.c \
	src/remote/fde.c src/remote/fde.h \
	src/remote/file_set.c src/remote/file_set.h \
	src/remote/frame_search.c src/remote/frame_search.h \
	src/remote/pages.c src/remote/pages.h \
	src/remote/proofs.c src/remote/proofs.h \
	src/remote/ranges.c src/remote/ranges.h \
	src/remote/registers.c src/remote/registers.h \
	src/remote/remote.c src/remote/remote.h \
	src/remote/threads.c src/remote/threads.h \
	src/remote/verdicts.c src/remote/verdicts.h

include src/remote/core/local.mk
include src/remote/generated/local.mk
include src/remote/own/local.mk
include src/remote/process/local.mk
include src/remote/open/local.mk
