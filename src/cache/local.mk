# The cache interface and the built-in caches.

libinternal_la_SOURCES += \
	src/cache/cache.h \
	src/cache/table.h
