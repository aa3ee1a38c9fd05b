# The modules of this process, as the dynamic loader knows them.

SMALL_FOLDERS += src/local/loader

libinternal_la_SOURCES += \
	src/local/loader/dynamic.c src/local/loader/dynamic.h \
	src/local/loader/epoch.c src/local/loader/epoch.h \
	src/local/loader/identity.c src/local/loader/identity.h \
	src/local/loader/link_map.c src/local/loader/link_map.h \
	src/local/loader/loader.c src/local/loader/loader.h \
	src/local/loader/path.c src/local/loader/path.h \
	src/local/loader/witness.c src/local/loader/witness.h
