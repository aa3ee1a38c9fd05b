# CIE and FDE, the search index, program to row, expressions.

libinternal_la_SOURCES += \
	src/cfi/dwarf.h \
	src/cfi/entry.c \
	src/cfi/entry.h \
	src/cfi/exidx.h \
	src/cfi/expression.c \
	src/cfi/expression.h \
	src/cfi/instruction.c \
	src/cfi/instruction.h \
	src/cfi/pointer.c \
	src/cfi/pointer.h \
	src/cfi/row.c \
	src/cfi/row.h \
	src/cfi/table.c \
	src/cfi/table.h
