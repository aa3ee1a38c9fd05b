# Fuzzing. It needs the library built with sanitizers, in a folder of its own.

FUZZ_SECONDS = 0
FUZZ_TARGETS =
PHONY_TARGETS += fuzz
CLEAN_DIRS += fuzz.d

fuzz.d/Makefile:
	$(MKDIR_P) fuzz.d && cd fuzz.d && $(abs_srcdir)/configure --quiet --disable-shared CC=clang \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

fuzz: all fuzz.d/Makefile
	@$(MAKE) --silent -C fuzz.d unspool >/dev/null
	@$(AM_TESTS_ENVIRONMENT) /usr/bin/python3 -B $(srcdir)/tests/fuzz/run.py fuzz.d \
		$(FUZZ_SECONDS) $(FUZZ_TARGETS)

