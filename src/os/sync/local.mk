# Sharing memory among threads and signal handlers, with no lock and no destructor.

SMALL_FOLDERS += src/os/sync

libinternal_la_SOURCES += \
	src/os/sync/grace_period.c src/os/sync/grace_period.h \
	src/os/sync/grace_period_wait.c \
	src/os/sync/lease.c src/os/sync/lease.h \
	src/os/sync/thread_slots.c src/os/sync/thread_slots.h
