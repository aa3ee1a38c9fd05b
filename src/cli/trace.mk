# `unspool record` and `unspool report`.

unspool_SOURCES += \
	src/cli/launch.c src/cli/launch.h \
	src/cli/record.c \
	src/cli/report/chrome.c \
	src/cli/report/command.c \
	src/cli/report/namer.c src/cli/report/namer.h \
	src/cli/report/pprof.c \
	src/cli/report/profile.c src/cli/report/profile.h \
	src/cli/report/progress.c \
	src/cli/report/svg.c \
	src/cli/report/table.c src/cli/report/table.h \
	src/cli/report/text.c \
	src/cli/report/tree.c
