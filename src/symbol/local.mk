# The symbolizer, and the sources of names.

pkginclude_HEADERS += include/unspool/symbol.h

libinternal_la_SOURCES += \
	src/symbol/elf_symbols.c \
	src/symbol/function_name.c \
	src/symbol/macho_symbols.c \
	src/symbol/perf_map.c \
	src/symbol/plt.c \
	src/symbol/registered_code.c \
	src/symbol/sources.c src/symbol/sources.h \
	src/symbol/symbolizer.c \
	src/symbol/tables.c src/symbol/tables.h
