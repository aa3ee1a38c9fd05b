# Mangled names, made readable.

pkginclude_HEADERS += include/unspool/demangle.h

libinternal_la_SOURCES += \
	src/demangle/demangle.c src/demangle/demangle.h \
	src/demangle/itanium.c \
	src/demangle/job.c src/demangle/job.h \
	src/demangle/parse_expression.c \
	src/demangle/parse_name.c \
	src/demangle/parse_type.c \
	src/demangle/parser.h \
	src/demangle/print_tree.c \
	src/demangle/punycode.c src/demangle/punycode.h \
	src/demangle/rust_legacy.c \
	src/demangle/rust_v0.c \
	src/demangle/shorten.c \
	src/demangle/tree.h \
	src/demangle/vocabulary.c src/demangle/vocabulary.h
