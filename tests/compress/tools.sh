# Runs compress.c, which needs the real compressors, such as xz and zstd.
exec "$BUILDDIR/tests/compress/compress"
