# Samples from perf events, live or in a perf.data.

unspool_SOURCES += \
	src/cli/record/perf/abi.h \
	src/cli/record/perf/file.c src/cli/record/perf/file.h \
	src/cli/record/perf/header.c src/cli/record/perf/header.h \
	src/cli/record/perf/records.c src/cli/record/perf/records.h \
	src/cli/record/perf/registers.c src/cli/record/perf/registers.h \
	src/cli/record/perf/sampler.c src/cli/record/perf/sampler.h
