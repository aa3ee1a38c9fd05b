# The libunwind drop-in.
