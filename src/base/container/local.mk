# Containers in an arena, with their sorting and searching.

libinternal_la_SOURCES += \
	src/base/container/intervals.c src/base/container/intervals.h \
	src/base/container/map.c src/base/container/map.h \
	src/base/container/pair_vector.c \
	src/base/container/sort.c src/base/container/sort.h \
	src/base/container/vector.c src/base/container/vector.h
