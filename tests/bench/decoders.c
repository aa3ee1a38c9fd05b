/* Times each decoder beside the libraries that define its format, on the file given. */
#include <libdeflate.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>
#include <zstd.h>

#include "compress/compress.h"

enum {
    CAPACITY = 64 << 20,
    ROUNDS = 15
};

static uint8_t plain[CAPACITY / 2], packed[CAPACITY], output[CAPACITY / 2];
static size_t plain_size, packed_size;
static enum compression format;

static int with_unspool(void)
{
    void *state = malloc(decoder_state_size(format));
    struct decoder decoder;
    decoder_init(&decoder, format, state, packed, packed_size, output, plain_size);
    int error = decoder_run(&decoder, plain_size);
    free(state);
    return error;
}

static int with_zlib(void)
{
    return uncompress(output, &(uLongf){plain_size}, packed, packed_size);
}

static int with_libdeflate(void)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    int error = libdeflate_zlib_decompress(state, packed, packed_size, output, plain_size, NULL);
    libdeflate_free_decompressor(state);
    return error;
}

static int with_libzstd(void)
{
    return ZSTD_decompress(output, plain_size, packed, packed_size) != plain_size;
}

static int with_liblzma(void)
{
    return lzma_stream_buffer_decode(&(uint64_t){UINT64_MAX}, 0, NULL, packed, &(size_t){0},
                                     packed_size, output, &(size_t){0}, plain_size);
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void time_once(int (*decode)(void), double *best_rate)
{
    memset(output, 0, plain_size);
    double start = cpu_seconds();
    int error = decode();
    double rate = (double)plain_size / 1e6 / (cpu_seconds() - start);
    if (error != 0 || memcmp(output, plain, plain_size) != 0) {
        fputs("a decoder gave the wrong output\n", stderr);
        exit(1);
    }
    *best_rate = rate > *best_rate ? rate : *best_rate;
}

static void compare(const char *measure, int (*peer)(void), const char *peer_name)
{
    double ours = 0;
    double theirs = 0;
    for (int round = 0; round < ROUNDS; round++) {
        time_once(with_unspool, &ours);
        time_once(peer, &theirs);
    }
    printf("%-17s %7.2fx  %.0f against %.0f MB/s (%s)\n", measure, ours / theirs, ours, theirs,
           peer_name);
}

int main(int argc, char **argv)
{
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) {
        fputs("usage: decoders FILE\n", stderr);
        return 2;
    }
    plain_size = fread(plain, 1, sizeof plain, file);
    fclose(file);

    uLongf size = sizeof packed;
    compress(packed, &size, plain, plain_size);
    packed_size = size;
    format = COMPRESSION_ZLIB;
    compare("decode.zlib", with_zlib, "zlib");
    compare("decode.zlib", with_libdeflate, "libdeflate");

    packed_size = ZSTD_compress(packed, sizeof packed, plain, plain_size, ZSTD_CLEVEL_DEFAULT);
    format = COMPRESSION_ZSTD;
    compare("decode.zstd", with_libzstd, "libzstd");

    packed_size = 0;
    if (lzma_easy_buffer_encode(1, LZMA_CHECK_CRC64, NULL, plain, plain_size, packed, &packed_size,
                                sizeof packed) != LZMA_OK)
        return 1;
    format = COMPRESSION_XZ;
    compare("decode.xz", with_liblzma, "liblzma");
    return 0;
}
