# Frames as text: the one printer.

pkginclude_HEADERS += include/unspool/print.h

libinternal_la_SOURCES += \
	src/print/fold.c src/print/fold.h \
	src/print/json.c \
	src/print/kept_symbolizers.c src/print/kept_symbolizers.h \
	src/print/module.c \
	src/print/print.c src/print/print.h \
	src/print/source_lines.c src/print/source_lines.h \
	src/print/stack.c src/print/stack.h \
	src/print/stored_frame.h \
	src/print/strings.c \
	src/print/threads.c src/print/threads.h \
	src/print/workspace.c src/print/workspace.h
