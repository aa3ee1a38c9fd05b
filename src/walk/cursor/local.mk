# The public calls on a cursor. They run at every frame, so they are optimized for speed.

libinternal_la_SOURCES += \
	src/walk/cursor/cursor.c \
	src/walk/cursor/look_ahead.c \
	src/walk/cursor/procedure.c \
	src/walk/cursor/shortcut.c
