# Script frames: the runtimes of an address space, and the walk that asks them.

pkginclude_HEADERS += include/unspool/script.h

libinternal_la_SOURCES += \
	src/script/registry.c src/script/registry.h \
	src/script/transcript.c src/script/transcript.h \
	src/script/walk.c

include src/script/python/local.mk
