# `unspool stack`.
unspool_SOURCES += src/cli/stack.c src/cli/stack.h src/cli/stack_print.c src/cli/stack_set.c
unspool_SOURCES += src/cli/machine.c src/cli/machine.h
