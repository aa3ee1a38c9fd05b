# The calls that must know every kind of space.

libinternal_la_SOURCES += src/remote/open/threads.c
