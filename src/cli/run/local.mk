# `unspool run`.

unspool_SOURCES += \
	src/cli/run/command.c \
	src/preload/program.c
