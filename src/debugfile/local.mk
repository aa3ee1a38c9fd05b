# The search for a module's file and its debug file.

SMALL_FOLDERS += src/debugfile

libinternal_la_SOURCES += \
	src/debugfile/elf_sections.c src/debugfile/elf_sections.h \
	src/debugfile/find_module.c \
	src/debugfile/find_parts.c \
	src/debugfile/folders.c src/debugfile/folders.h \
	src/debugfile/formats.c src/debugfile/formats.h \
	src/debugfile/image.c src/debugfile/image.h \
	src/debugfile/image_traits.c \
	src/debugfile/module_files.h \
	src/debugfile/name_source.c src/debugfile/name_source.h \
	src/debugfile/object_file.c src/debugfile/object_file.h \
	src/debugfile/search.c src/debugfile/search.h \
	src/debugfile/section.c src/debugfile/section.h
