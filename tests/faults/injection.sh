# Runs injection_x86_64.c, which needs gdb to write a core file.
exec "$BUILDDIR/tests/faults/injection"
