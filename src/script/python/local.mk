# CPython's frames, read from outside the interpreter.

pkginclude_HEADERS += include/unspool/python.h

SMALL_FOLDERS += src/script/python

libinternal_la_SOURCES += \
	src/script/python/frames.c src/script/python/frames.h \
	src/script/python/layout.c src/script/python/layout.h \
	src/script/python/locate.c src/script/python/locate.h \
	src/script/python/object.c src/script/python/object.h \
	src/script/python/runtime.c \
	src/script/python/threads.c src/script/python/threads.h
