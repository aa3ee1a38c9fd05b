# The address-space interface, modules, and the sources of rules.

pkginclude_HEADERS += include/unspool/cfi.h include/unspool/space.h
SMALL_FOLDERS += src/space

libinternal_la_SOURCES += \
	src/space/calls.c \
	src/space/code.c src/space/code.h \
	src/space/code_change.c \
	src/space/create.c \
	src/space/file_space.c src/space/file_space.h \
	src/space/layout.c \
	src/space/lookup.c src/space/lookup.h \
	src/space/mapping_bias.c \
	src/space/module.c src/space/module.h \
	src/space/module_table.c \
	src/space/overwrite.c src/space/overwrite.h \
	src/space/rows.c \
	src/space/space.c src/space/space.h \
	src/space/tables.c src/space/tables.h
