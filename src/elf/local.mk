# ELF files, as views over bytes.

SMALL_FOLDERS += src/elf

libinternal_la_SOURCES += \
	src/elf/build_id.c \
	src/elf/elf.c src/elf/elf.h \
	src/elf/layout.c src/elf/layout.h \
	src/elf/note.c \
	src/elf/plt.c src/elf/plt.h \
	src/elf/plt_stubs.c src/elf/plt_stubs.h \
	src/elf/relocate.c src/elf/relocate.h \
	src/elf/symbols.c src/elf/symbols.h \
	src/elf/symbols_index.c \
	src/elf/symbols_loaded.c
