# Decompression, for debug sections and core files.

libinternal_la_SOURCES += \
	src/compress/checksum.c src/compress/checksum.h \
	src/compress/compress.h \
	src/compress/decoder.c \
	src/compress/formats.h \
	src/compress/fse.c src/compress/fse.h \
	src/compress/inflate.c src/compress/inflate.h \
	src/compress/lz4.c \
	src/compress/lzma2.c src/compress/lzma2.h \
	src/compress/stream.c src/compress/stream.h \
	src/compress/xz.c \
	src/compress/zlib.c \
	src/compress/zstd.c
