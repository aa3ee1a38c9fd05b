# Apple's object files.

libinternal_la_SOURCES += \
	src/macho/archive.c src/macho/archive.h \
	src/macho/macho.c src/macho/macho.h \
	src/macho/symbols.c src/macho/symbols.h
