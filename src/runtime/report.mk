# The text format for frames, exception backtraces and crash reports.
pkginclude_HEADERS += include/unspool/crash.h include/unspool/exception.h include/unspool/print.h

libinternal_la_SOURCES += src/base/tenancy.c src/base/tenancy.h \
	src/symbol/print.c src/symbol/print.h src/symbol/print_strings.c \
	src/runtime/digest.c src/runtime/digest.h src/runtime/listing.c src/runtime/listing.h \
	src/runtime/raise.c src/runtime/raise.h
