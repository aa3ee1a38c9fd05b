/* Decodes data of any size, as it comes. It holds the format's window, half as much again, and a
 * few MiB more. That memory comes from mmap, so this is async-signal-safe if the handler is. */
#ifndef UNSPOOL_COMPRESS_STREAM_H
#define UNSPOOL_COMPRESS_STREAM_H

#include "compress/compress.h"

enum {
    COMPRESSION_MAGIC_SIZE = 6,
    /* The most that zstd itself takes by default, and twice what xz -9 needs. */
    STREAM_WINDOW_MAX = 128 << 20,
};

/* Receives the next decoded bytes. Returns 0 to go on, or any other value to stop. */
typedef int decoded_handler(void *data, const uint8_t *bytes, size_t size);

struct decoder_stream {
    struct decoder decoder;
    uint8_t *input; /* What `decoder.in` reads. */
    decoded_handler *handler;
    void *data;
};

/* Tells whether a file is in zstd, xz, gzip or LZ4, from its first COMPRESSION_MAGIC_SIZE bytes. */
bool compression_detect(const uint8_t *bytes, size_t size, enum compression *format);

/* `format` is any but zlib. Returns 0 or UNSPOOL_ERROR_NO_MEMORY. Close it either way. */
int decoder_stream_open(struct decoder_stream *stream, enum compression format,
                        decoded_handler *handler, void *data);

/* Takes more input, split anywhere, and passes what it can decode to the handler. For zstd, that
 * is every block that has come whole.
 *
 * Returns 0, what the handler stopped it with, UNSPOOL_ERROR_LIMIT for a window over
 * STREAM_WINDOW_MAX, or an error as decoder_run does. After any of those, calls return the same. */
int decoder_stream_feed(struct decoder_stream *stream, const void *bytes, size_t size);

/* Decodes the rest. Returns as decoder_stream_feed does, and UNSPOOL_ERROR_BAD_DATA also if the
 * input has ended within a frame. */
int decoder_stream_finish(struct decoder_stream *stream);

void decoder_stream_close(struct decoder_stream *stream);

#endif
