# `unspool report`.

unspool_SOURCES += \
	src/cli/report/brief_names.c src/cli/report/brief_names.h \
	src/cli/report/chrome.c \
	src/cli/report/command.c \
	src/cli/report/folded.c \
	src/cli/report/input.c src/cli/report/input.h \
	src/cli/report/namer.c src/cli/report/namer.h \
	src/cli/report/pprof.c \
	src/cli/report/profile.c src/cli/report/profile.h \
	src/cli/report/progress.c src/cli/report/progress.h \
	src/cli/report/summary.c \
	src/cli/report/svg.c \
	src/cli/report/text.c \
	src/cli/report/tree.c src/cli/report/tree.h \
	src/cli/report/views.h
