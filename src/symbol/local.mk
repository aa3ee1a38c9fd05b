# Debug files, lines and inlined calls.

pkginclude_HEADERS += include/unspool/symbol.h

libinternal_la_SOURCES += \
	src/symbol/abbreviation.c \
	src/symbol/abbreviation.h \
	src/symbol/aranges.c \
	src/symbol/binary.c \
	src/symbol/binary.h \
	src/symbol/binary_dwarf.c \
	src/symbol/bisect.c \
	src/symbol/calls.c \
	src/symbol/calls.h \
	src/symbol/chain.c \
	src/symbol/constants.h \
	src/symbol/demangle.c \
	src/symbol/die.c \
	src/symbol/die.h \
	src/symbol/dwarf.c \
	src/symbol/dwarf.h \
	src/symbol/elf_sections.c \
	src/symbol/elf_sections.h \
	src/symbol/form.c \
	src/symbol/form.h \
	src/symbol/function_name.c \
	src/symbol/line_header.c \
	src/symbol/line_header.h \
	src/symbol/lines.c \
	src/symbol/lines.h \
	src/symbol/map.c \
	src/symbol/map.h \
	src/symbol/names.c \
	src/symbol/names.h \
	src/symbol/object_file.c \
	src/symbol/object_file.h \
	src/symbol/origin.c \
	src/symbol/origin.h \
	src/symbol/ranges.c \
	src/symbol/search.c src/symbol/environment.c src/symbol/environment.h \
	src/symbol/section.c \
	src/symbol/section.h \
	src/symbol/split.c \
	src/symbol/symbolizer.c \
	src/symbol/tables.c \
	src/symbol/tables.h \
	src/symbol/unit.c \
	src/symbol/unit.h
