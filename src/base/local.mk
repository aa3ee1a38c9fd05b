# Byte reader, raw system calls, page arena and error codes.

libinternal_la_SOURCES += \
	src/base/arena.c \
	src/base/arena.h \
	src/base/compiler.h \
	src/base/error.c \
	src/base/error.h \
	src/base/file.c \
	src/base/file.h \
	src/base/grace.c \
	src/base/grace.h \
	src/base/hash.h \
	src/base/maps.c \
	src/base/maps.h \
	src/base/notice.c \
	src/base/notice.h \
	src/base/number.h \
	src/base/options.c \
	src/base/options.h \
	src/base/peek.c \
	src/base/peek.h \
	src/base/peek_string.c \
	src/base/peek_string.h \
	src/base/reader.c \
	src/base/reader.h \
	src/base/sort.c \
	src/base/sort.h \
	src/base/source.c \
	src/base/source.h \
	src/base/system.c \
	src/base/system.h \
	src/base/text.c \
	src/base/text.h \
	src/base/valgrind.c \
	src/base/valgrind.h
