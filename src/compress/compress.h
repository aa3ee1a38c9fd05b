/* Decoders for the formats that debug data and core files are compressed in.
 *
 * They work from memory to memory, and the output doubles as the window, so decoded bytes never
 * move. They call no allocator, make no system call and use under 1 KiB of stack: everything here
 * is async-signal-safe. For data too large to hold at once, see stream.h. */
#ifndef UNSPOOL_COMPRESS_COMPRESS_H
#define UNSPOOL_COMPRESS_COMPRESS_H

#include "base/reader.h"

enum compression {
    COMPRESSION_ZLIB, /* ELFCOMPRESS_ZLIB and .zdebug sections. */
    COMPRESSION_ZSTD, /* ELFCOMPRESS_ZSTD. */
    COMPRESSION_XZ,   /* .gnu_debugdata. */
    COMPRESSION_GZIP,
    COMPRESSION_LZ4
};

/* A decoding under way. Callers read the members and change none. */
struct decoder {
    enum compression format;
    struct reader in;
    uint8_t *output;
    size_t output_size;
    /* How much of the output is final. The decoder may scribble on the rest. */
    size_t produced;
    int error;
    void *state;
    bool can_end;       /* The input may end here, as it may between two frames. */
    uint64_t skip_left; /* Input to pass over before the next step. */

    /* A stream drops the input and output that it is done with. So a position that a format keeps
     * from one step to the next counts these too. */
    uint64_t input_dropped;
    uint64_t output_dropped;
    uint64_t window; /* How far back matches may reach, as the last header states it. */
};

/* Returns how many bytes of state a format needs: 13 KiB for zlib, 30 for xz, 150 for zstd. */
size_t decoder_state_size(enum compression format);

/* Prepares to decode `input` into exactly `output_size` bytes. `state` is aligned for any type and
 * need not be zeroed. It is no longer used once `produced` reaches `output_size` or `error` is set.
 * Nothing is read until decoder_run. */
void decoder_init(struct decoder *decoder, enum compression format, void *state,
                  const uint8_t *input, size_t input_size, uint8_t *output, size_t output_size);

/* Decodes until `produced` is at least `wanted`, or is `output_size` if that is less. It goes past
 * `wanted` by one match or one block (128 KiB at most), and a call costs little, so there
 * is no need to ask in large steps. The call that reaches the end verifies that the stream ends
 * there too, and its checksum.
 *
 * Returns 0, UNSPOOL_ERROR_BAD_DATA, or UNSPOOL_ERROR_UNSUPPORTED for a dictionary or an xz filter
 * other than LZMA2. After an error, calls fail unless they want no more than `produced`. */
int decoder_run(struct decoder *decoder, size_t wanted);

/* Returns the most that `input_size` bytes can decode to, so that a header which claims more can
 * be refused before any memory is reserved for it. */
uint64_t decoder_output_bound(enum compression format, size_t input_size);

/* Reads the decoded size of an xz file from its index, since nothing outside the file states it.
 * Returns 0 or UNSPOOL_ERROR_BAD_DATA. */
int xz_output_size(const uint8_t *input, size_t input_size, uint64_t *size);

/* Continues the CRC-32 that xz and .gnu_debuglink use. Start with 0. */
uint32_t crc32_update(uint32_t crc, const uint8_t *bytes, size_t size);

#endif
