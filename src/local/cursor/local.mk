# Starting and resuming cursors. Every walk and throw does, so they are optimized for speed.

libinternal_la_SOURCES += \
	src/local/cursor/context.c \
	src/local/cursor/resume.c \
	src/local/cursor/start.c
