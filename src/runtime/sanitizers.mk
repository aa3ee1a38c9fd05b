# What programs that are built with a sanitizer need.

pkginclude_HEADERS += include/unspool/msan.h

# For the shared library alone: a static link would wrap the program's calls too.
libunspool_la_SOURCES += src/runtime/unseen.c
libunspool_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS) -fno-lto
UNSEEN_CALLS = memcpy memmove memset memcmp bcmp memchr memrchr strlen strnlen strcmp strncmp \
	strchr strrchr strchrnul strcspn strstr
libunspool_la_LDFLAGS += $(UNSEEN_CALLS:%=-Wl,--wrap=%)
