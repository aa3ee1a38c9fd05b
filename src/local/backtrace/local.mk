# The backtrace loop and its memo.

libinternal_la_SOURCES += \
	src/local/backtrace/backtrace.c src/local/backtrace/backtrace.h \
	src/local/backtrace/chain.c src/local/backtrace/chain.h \
	src/local/backtrace/fast_loop.c src/local/backtrace/fast_loop.h \
	src/local/backtrace/follow.h \
	src/local/backtrace/frame.h \
	src/local/backtrace/frame_size_hint.h \
	src/local/backtrace/from_context.c \
	src/local/backtrace/memo.c src/local/backtrace/memo.h \
	src/local/backtrace/records.c src/local/backtrace/records.h \
	src/local/backtrace/usual_steps.c src/local/backtrace/usual_steps.h
