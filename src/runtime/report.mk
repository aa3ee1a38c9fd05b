# Crash reports and exception backtraces.
