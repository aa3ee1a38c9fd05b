# Tests of the core unwinder, of the project's structure and of the package.

include tests/live/local.mk
