# `unspool addr2line`.

unspool_SOURCES += \
	src/cli/addr2line/command.c
