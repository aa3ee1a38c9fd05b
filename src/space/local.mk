# The address-space interface and the module table.

libinternal_la_SOURCES += \
	src/space/code.c \
	src/space/code.h \
	src/space/file_space.c \
	src/space/file_space.h \
	src/space/layout.c \
	src/space/lookup.c \
	src/space/lookup.h \
	src/space/module.c \
	src/space/module.h \
	src/space/module_table.c \
	src/space/rows.c \
	src/space/set_cache.c \
	src/space/space.c \
	src/space/space.h \
	src/space/tables.c \
	src/space/tables.h
