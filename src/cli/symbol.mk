# `unspool addr2line`, and the symbolizer that the subcommands share.

unspool_SOURCES += \
	src/cli/addr2line.c \
	src/cli/byte_order_mark.h \
	src/cli/demangle.c \
	src/cli/demangle.h \
	src/cli/symbols.c \
	src/cli/symbols.h
