# The registry of generated code, and the CFI builder.

pkginclude_HEADERS += include/unspool/cfi_builder.h include/unspool/jit.h

libinternal_la_SOURCES += \
	src/runtime/cfi_builder.c \
	src/runtime/jit.c \
	src/runtime/jit_list.c src/runtime/jit_list.h \
	src/runtime/jit_record.c src/runtime/jit_record.h \
	src/space/jit_layout.h
