# The bounded reader, containers, text and error codes.

pkginclude_HEADERS += include/unspool/base.h

libinternal_la_SOURCES += \
	src/base/arena.c src/base/arena.h \
	src/base/byte_order.h \
	src/base/compiler.h \
	src/base/error.c src/base/error.h \
	src/base/escape.c src/base/escape.h \
	src/base/hash.h \
	src/base/number.h \
	src/base/object_section.h \
	src/base/options.c src/base/options.h \
	src/base/pages.c src/base/pages.h \
	src/base/path.h \
	src/base/reader.c src/base/reader.h \
	src/base/source.c src/base/source.h \
	src/base/source_reader.c \
	src/base/system_call.h \
	src/base/text.c src/base/text.h

include src/base/container/local.mk
