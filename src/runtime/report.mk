# The text format for frames, exception backtraces and crash reports.
pkginclude_HEADERS += include/unspool/crash.h include/unspool/exception.h include/unspool/print.h

libinternal_la_SOURCES += src/base/tenancy.c src/base/tenancy.h \
	src/symbol/print.c src/symbol/print.h src/symbol/print_strings.c \
	src/runtime/digest.c src/runtime/digest.h src/runtime/listing.c src/runtime/listing.h \
	src/runtime/raise.c src/runtime/raise.h
libinternal_la_SOURCES += src/runtime/crash.c src/runtime/crash_cause.c src/runtime/crash_cause.h \
	src/runtime/crash_report.c src/runtime/crash_report.h src/runtime/isolate.c \
	src/runtime/isolate.h src/runtime/roll_call.c src/runtime/roll_call.h \
	src/runtime/signal_stack.c src/runtime/signal_stack.h
