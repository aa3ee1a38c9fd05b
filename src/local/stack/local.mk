# Which stack memory a walk of this process may read, and how.

SMALL_FOLDERS += src/local/stack

libinternal_la_SOURCES += \
	src/local/stack/copy.c src/local/stack/copy.h \
	src/local/stack/own.c src/local/stack/own.h \
	src/local/stack/record.c src/local/stack/record.h \
	src/local/stack/trust.c src/local/stack/trust.h
