# The registry of generated code, and the CFI builder.

pkginclude_HEADERS += include/unspool/cfi_builder.h include/unspool/jit.h

libinternal_la_SOURCES += \
	src/jit/cfi_builder.c \
	src/jit/layout.h \
	src/jit/perf_map.c src/jit/perf_map.h \
	src/jit/record.c src/jit/record.h \
	src/jit/registry.c \
	src/jit/skip_list.c src/jit/skip_list.h
