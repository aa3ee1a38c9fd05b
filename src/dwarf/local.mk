# Functions, lines and inlined calls from DWARF.

libinternal_la_SOURCES += \
	src/dwarf/abbreviation.c src/dwarf/abbreviation.h \
	src/dwarf/aranges.c \
	src/dwarf/bisect.c \
	src/dwarf/calls.c src/dwarf/calls.h \
	src/dwarf/chain.c \
	src/dwarf/constants.h \
	src/dwarf/debug_map.c \
	src/dwarf/die.c src/dwarf/die.h \
	src/dwarf/dwarf.c src/dwarf/dwarf.h \
	src/dwarf/form.c src/dwarf/form.h \
	src/dwarf/line_header.c src/dwarf/line_header.h \
	src/dwarf/lines.c src/dwarf/lines.h \
	src/dwarf/names.c src/dwarf/names.h \
	src/dwarf/ranges.c \
	src/dwarf/source.c src/dwarf/source.h \
	src/dwarf/split.c \
	src/dwarf/unit.c src/dwarf/unit.h
