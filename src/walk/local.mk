# The cursor and backtraces.
