# This process as an address space.

libinternal_la_SOURCES += \
	src/local/backtrace.c \
	src/local/chain.c \
	src/local/chain.h \
	src/local/follow.h \
	src/local/frame.h \
	src/local/hint.h \
	src/local/identity.c \
	src/local/identity.h \
	src/local/link_map.c \
	src/local/link_map.h \
	src/local/loader.c \
	src/local/loader.h \
	src/local/local.h \
	src/local/memo.c \
	src/local/memo.h \
	src/local/path.c \
	src/local/path.h \
	src/local/plain.c \
	src/local/plain.h \
	src/local/resume.c \
	src/local/space.c \
	src/local/stack.c \
	src/local/stack.h \
	src/local/start.c
