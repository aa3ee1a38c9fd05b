# What every sampler feeds: the processes and threads met, and the walks of their samples.

unspool_SOURCES += \
	src/cli/record/recording/deep_stack.c src/cli/record/recording/deep_stack.h \
	src/cli/record/recording/frame_chain.c src/cli/record/recording/frame_chain.h \
	src/cli/record/recording/generated.c src/cli/record/recording/generated.h \
	src/cli/record/recording/late_frames.c src/cli/record/recording/late_frames.h \
	src/cli/record/recording/mappings.c src/cli/record/recording/mappings.h \
	src/cli/record/recording/recording.c src/cli/record/recording/recording.h \
	src/cli/record/recording/stacks.c src/cli/record/recording/stacks.h
