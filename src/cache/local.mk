# The cache interface and the built-in caches.

pkginclude_HEADERS += include/unspool/cache.h
SMALL_FOLDERS += src/cache

libinternal_la_SOURCES += \
	src/cache/cache.c src/cache/cache.h \
	src/cache/plugin.c \
	src/cache/plugin_call.c \
	src/cache/resize.c \
	src/cache/table.c src/cache/table.h
