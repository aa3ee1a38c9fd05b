# Cursor, step, fallbacks and backtrace.

libinternal_la_SOURCES += \
	src/walk/caller.c \
	src/walk/caller.h \
	src/walk/cursor.c \
	src/walk/cursor.h \
	src/walk/fallback.c \
	src/walk/find.c \
	src/walk/find.h \
	src/walk/guard.c \
	src/walk/guard.h \
	src/walk/memory.c \
	src/walk/memory.h \
	src/walk/procedure.c \
	src/walk/row.c \
	src/walk/rule.c \
	src/walk/rule.h \
	src/walk/step.c
