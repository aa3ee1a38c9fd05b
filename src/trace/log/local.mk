# The event log: its format, its writers and its reader.

libinternal_la_SOURCES += \
	src/trace/log/buffer.h \
	src/trace/log/events.c src/trace/log/events.h \
	src/trace/log/format.c src/trace/log/format.h \
	src/trace/log/log.c src/trace/log/log_writer.c \
	src/trace/log/process.c \
	src/trace/log/sink.c src/trace/log/sink.h \
	src/trace/log/stack.c src/trace/log/stack.h \
	src/trace/log/trace.c \
	src/trace/log/writer.c src/trace/log/writer.h
