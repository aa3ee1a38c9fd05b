# `unspool record`: its options, the command that it runs, and the choice of samplers.

unspool_SOURCES += \
	src/cli/record/accounting.c src/cli/record/accounting.h \
	src/cli/record/child.c src/cli/record/child.h \
	src/cli/record/command.c \
	src/cli/record/poller.c src/cli/record/poller.h \
	src/cli/record/session.c src/cli/record/session.h

include src/cli/record/perf/local.mk
include src/cli/record/recording/local.mk
