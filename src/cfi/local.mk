# CIE and FDE, the search index, program to row, expressions.

libinternal_la_SOURCES += \
	src/cfi/dwarf.h \
	src/cfi/entry.h \
	src/cfi/exidx.h \
	src/cfi/expression.h \
	src/cfi/row.h \
	src/cfi/table.h
