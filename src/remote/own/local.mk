# The threads of this process.

libinternal_la_SOURCES += \
	src/remote/own/copies.c \
	src/remote/own/own_threads.c src/remote/own/own_threads.h \
	src/remote/own/untraced.c
