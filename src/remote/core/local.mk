# Core files.

libinternal_la_SOURCES += \
	src/remote/core/core.c src/remote/core/core.h \
	src/remote/core/core_file.c src/remote/core/core_file.h \
	src/remote/core/loader.c \
	src/remote/core/notes.c
