# Microsoft's debug data, as a source of names.

libinternal_la_SOURCES += \
	src/pdb/pdb.c src/pdb/pdb.h \
	src/pdb/source.c src/pdb/source.h \
	src/pdb/types.c \
	src/pdb/unit.c
