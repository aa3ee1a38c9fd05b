# Rows inferred from instructions, for code that has no tables.

SMALL_FOLDERS += src/infer

libinternal_la_SOURCES += \
	src/infer/backward.c \
	src/infer/code.c src/infer/code.h \
	src/infer/forward.c \
	src/infer/infer.c src/infer/infer.h \
	src/infer/inference.h \
	src/infer/machine.c src/infer/machine.h \
	src/infer/path.c src/infer/path.h \
	src/infer/prologue.c src/infer/prologue.h \
	src/infer/row.c src/infer/row.h
