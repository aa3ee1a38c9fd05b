libinternal_la_SOURCES += src/compress/checksum.c src/compress/checksum.h src/compress/compress.h \
	src/compress/decoder.c src/compress/formats.h src/compress/inflate.c src/compress/xz.c \
	src/compress/zstd.c
