# Cursor, step, fallbacks and backtrace.

libinternal_la_SOURCES +=
