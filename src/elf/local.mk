# ELF headers and notes.

libinternal_la_SOURCES += \
	src/elf/elf.c \
	src/elf/elf.h \
	src/elf/note.c \
	src/elf/relocate.c \
	src/elf/relocate.h
