# Live processes.

libinternal_la_SOURCES += \
	src/remote/process/capture.c \
	src/remote/process/memory.c \
	src/remote/process/process.c src/remote/process/process.h \
	src/remote/process/ptrace_stop.c src/remote/process/ptrace_stop.h \
	src/remote/process/tracee.c src/remote/process/tracee.h \
	src/remote/process/tracer_thread.c
