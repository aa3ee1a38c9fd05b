# The crash handler and its report.

pkginclude_HEADERS += include/unspool/crash.h

libinternal_la_SOURCES += \
	src/crash/cause.c src/crash/cause.h \
	src/crash/files.c \
	src/crash/guard.c src/crash/guard.h \
	src/crash/handler.c \
	src/crash/output.c src/crash/output.h \
	src/crash/report.c src/crash/report.h \
	src/crash/rescue.c src/crash/rescue.h \
	src/crash/signal_stack.c
