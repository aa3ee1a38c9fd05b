# The architecture descriptions' table, and x86-64.
