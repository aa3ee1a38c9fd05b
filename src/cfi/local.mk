# Call frame information: .eh_frame, .debug_frame and .ARM.exidx.

SMALL_FOLDERS += src/cfi

libinternal_la_SOURCES += \
	src/cfi/debug_frame.c \
	src/cfi/dwarf.h \
	src/cfi/eh_frame.c \
	src/cfi/entry.c src/cfi/entry.h \
	src/cfi/exidx.c src/cfi/exidx.h \
	src/cfi/exidx_source.c \
	src/cfi/expression.c src/cfi/expression.h \
	src/cfi/instruction.c src/cfi/instruction.h \
	src/cfi/listing.c \
	src/cfi/pointer.c src/cfi/pointer.h \
	src/cfi/row.c src/cfi/row.h \
	src/cfi/row_builder.h \
	src/cfi/rule_source.c src/cfi/rule_source.h \
	src/cfi/sources.h \
	src/cfi/summary.h \
	src/cfi/table.c src/cfi/table.h \
	src/cfi/usual.c src/cfi/usual.h
