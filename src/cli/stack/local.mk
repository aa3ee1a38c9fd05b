# `unspool stack`.

unspool_SOURCES += src/cli/stack/command.c
