# Breakpad's symbol files, as a source of names.

libinternal_la_SOURCES += \
	src/breakpad/breakpad.c src/breakpad/breakpad.h \
	src/breakpad/source.c src/breakpad/source.h
