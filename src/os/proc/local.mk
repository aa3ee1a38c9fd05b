# What /proc says of a process: its mappings, status and threads.

SMALL_FOLDERS += src/os/proc

libinternal_la_SOURCES += \
	src/os/proc/maps.c src/os/proc/maps.h \
	src/os/proc/procfs.c src/os/proc/procfs.h src/os/proc/procfs_path.c \
	src/os/proc/waits.c src/os/proc/waits.h
