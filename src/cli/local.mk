# The command's entry point, and what its subcommands share.

unspool_SOURCES += \
	src/cli/cli.h \
	src/cli/launch.c src/cli/launch.h \
	src/cli/library.c \
	src/cli/machine.c src/cli/machine.h \
	src/cli/main.c \
	src/cli/message.c \
	src/cli/output.c \
	src/cli/symbols.c src/cli/symbols.h

include src/cli/addr2line/local.mk
include src/cli/cfi/local.mk
include src/cli/fix/local.mk
include src/cli/record/local.mk
include src/cli/report/local.mk
include src/cli/run/local.mk
include src/cli/stack/local.mk
