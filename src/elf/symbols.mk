# ELF symbol tables, and the containers that their index is built from.

libinternal_la_SOURCES += \
	src/base/intervals.c \
	src/base/intervals.h \
	src/base/vector.c \
	src/base/vector.h \
	src/elf/symbols.c \
	src/elf/symbols.h \
	src/elf/symbols_index.c \
	src/elf/symbols_loaded.c
