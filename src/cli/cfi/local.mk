# `unspool cfi`.

unspool_SOURCES += \
	src/cli/cfi/command.c
