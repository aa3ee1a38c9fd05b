# `unspool fix`.

unspool_SOURCES += \
	src/cli/fix/command.c \
	src/cli/fix/frame.c src/cli/fix/frame.h \
	src/cli/fix/line.c src/cli/fix/line.h \
	src/cli/fix/locate.c src/cli/fix/locate.h \
	src/cli/fix/modules.c src/cli/fix/modules.h \
	src/cli/fix/rewrite.c src/cli/fix/rewrite.h \
	src/cli/fix/view.c src/cli/fix/view.h
