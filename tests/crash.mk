# Tests of crash reports and decompression.
