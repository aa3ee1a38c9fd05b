# Finding a rule, applying it, and the fallbacks.

pkginclude_HEADERS += include/unspool/cursor.h
SMALL_FOLDERS += src/walk

libinternal_la_SOURCES += \
	src/walk/caller.c src/walk/caller.h \
	src/walk/cursor.h \
	src/walk/fallback.c \
	src/walk/false_frame.c \
	src/walk/find.c src/walk/find.h \
	src/walk/guard.c src/walk/guard.h \
	src/walk/hook.c \
	src/walk/inference.c \
	src/walk/memory.c src/walk/memory.h \
	src/walk/memory_store.c \
	src/walk/row.c \
	src/walk/rule.c src/walk/rule.h \
	src/walk/set_cache.c \
	src/walk/shared_rule.c src/walk/shared_rule.h \
	src/walk/step.c src/walk/step.h \
	src/walk/trap.c

include src/walk/cursor/local.mk
