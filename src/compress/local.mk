# Decompressors.
