# System calls, reads that cannot fault, files and /proc.

pkginclude_HEADERS += include/unspool/msan.h
SMALL_FOLDERS += src/os

libinternal_la_SOURCES += \
	src/os/clock.h \
	src/os/directory.c src/os/directory.h \
	src/os/environment.c src/os/environment.h \
	src/os/file.c src/os/file.h \
	src/os/file_checksum.c \
	src/os/guarded_stack.c src/os/guarded_stack.h \
	src/os/helper_process.c src/os/helper_process.h \
	src/os/path_text.c \
	src/os/safe_read.c src/os/safe_read.h src/os/thread_notes.h \
	src/os/safe_string.c src/os/safe_string.h \
	src/os/system.c src/os/system.h \
	src/os/terminal.c \
	src/os/trace_hook.c src/os/trace_hook.h \
	src/os/valgrind.c src/os/valgrind.h

# For the shared library alone: a static link would wrap the program's calls too.
libunspool_la_SOURCES += src/os/sanitizer_string.c
libunspool_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS) -fno-lto
WRAPPED_STRING_CALLS = memcpy memmove memset memcmp bcmp memchr memrchr strlen strnlen strcmp strncmp \
	strchr strrchr strchrnul strcspn strstr
libunspool_la_LDFLAGS += $(WRAPPED_STRING_CALLS:%=-Wl,--wrap=%)

include src/os/proc/local.mk
include src/os/sync/local.mk
