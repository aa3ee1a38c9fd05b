# This process as an address space.

pkginclude_HEADERS += include/unspool/backtrace.h
SMALL_FOLDERS += src/local

libinternal_la_SOURCES += \
	src/local/generated_code.c src/local/generated_code.h \
	src/local/local.h \
	src/local/space.c \
	src/local/untracked.c \
	src/local/untracked.h

include src/local/backtrace/local.mk
include src/local/cursor/local.mk
include src/local/loader/local.mk
include src/local/stack/local.mk
