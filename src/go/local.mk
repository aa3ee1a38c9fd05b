# Go's table of functions, as a source of rules and of names.

SMALL_FOLDERS += src/go

libinternal_la_SOURCES += \
	src/go/cross.c \
	src/go/frame.c src/go/frame.h \
	src/go/function.c \
	src/go/locate.c \
	src/go/names.c src/go/names.h \
	src/go/source.c src/go/source.h \
	src/go/table.h
