# Debug files, lines and inlined calls.
