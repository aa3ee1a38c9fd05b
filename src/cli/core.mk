# The command's entry point, its shared helpers and `unspool cfi`.
unspool_SOURCES += src/cli/cli.h src/cli/main.c src/cli/library.c src/cli/message.c \
	src/cli/output.c src/cli/cfi.c
unspool_SOURCES += src/cli/draft.c src/cli/draft.h
