# The code that another process has generated.

libinternal_la_SOURCES += \
	src/remote/generated/gdb_jit.c \
	src/remote/generated/generated.c src/remote/generated/generated.h \
	src/remote/generated/registry.c
