/* What each format gives the dispatcher, and the copies that the formats share. */
#ifndef UNSPOOL_COMPRESS_FORMATS_H
#define UNSPOOL_COMPRESS_FORMATS_H

#include <stdbool.h>
#include <string.h>

#include "base/compiler.h"
#include "compress/compress.h"

struct compression_format {
    size_t state_size;
    uint32_t best_ratio; /* The most output that a byte of input can stand for. */
    void (*start)(struct decoder *decoder);
    /* Reads a header or a trailer, or decodes a block. It may stop once `produced` is `wanted`. */
    int (*step)(struct decoder *decoder, size_t wanted);
    /* The room that a step needs in the output, when it is given no reason to stop early. */
    size_t step_output;
    /* Returns how much input is enough for the next step. */
    size_t (*step_input)(const struct decoder *decoder);
};

extern const struct compression_format zlib_format, zstd_format, xz_format, gzip_format, lz4_format;

const struct compression_format *compression_format_of(enum compression format);

/* Takes one step, in any format. */
int decoder_step(struct decoder *decoder, size_t wanted);

/* If `magic` starts a skippable frame of zstd or LZ4, has the next steps pass over it. */
bool decoder_skip_frame(struct decoder *decoder, uint32_t magic);

static inline uint64_t decoder_input_position(const struct decoder *decoder)
{
    return decoder->input_dropped + reader_offset(&decoder->in);
}

static inline uint64_t decoder_output_position(const struct decoder *decoder)
{
    return decoder->output_dropped + decoder->produced;
}

/* Returns where a position is in the output, or the first byte still there if it was dropped. */
static inline uint8_t *decoder_output_at(const struct decoder *decoder, uint64_t position)
{
    return decoder->output +
           (position > decoder->output_dropped ? (size_t)(position - decoder->output_dropped) : 0);
}

enum {
    COPY_CHUNK = 16,
    COPY_SLACK = 2 * COPY_CHUNK /* How far past their ends the fast copies may read and write. */
};

static ALWAYS_INLINE uint64_t load_word(const uint8_t *bytes)
{
    return load_number(bytes, sizeof(uint64_t), ORDER_LITTLE);
}

/* Returns the position of the highest bit that is set. There must be one. */
static inline unsigned top_bit(uint32_t value)
{
    return 31 - (unsigned)__builtin_clz(value);
}

/* The source may overlap the destination. */
static ALWAYS_INLINE void copy_chunk(uint8_t *to, const uint8_t *from)
{
    uint8_t chunk[COPY_CHUNK];
    memcpy(chunk, from, sizeof chunk);
    memcpy(to, chunk, sizeof chunk);
}

/* Most copies are short, so moving more than is needed saves a branch that predicts badly. */
static ALWAYS_INLINE void copy_with_slack(uint8_t *to, const uint8_t *from, const uint8_t *end)
{
    do {
        copy_chunk(to, from);
        copy_chunk(to + COPY_CHUNK, from + COPY_CHUNK);
        to += COPY_SLACK;
        from += COPY_SLACK;
    } while (to < end);
}

/* Repeats the `length` bytes that start `distance` before `to`, given COPY_SLACK bytes of room. */
static ALWAYS_INLINE void match_copy_with_slack(uint8_t *to, size_t distance, size_t length)
{
    const uint8_t *from = to - distance;
    const uint8_t *end = to + length;
    /* A short period is doubled until a chunk no longer overlaps its source. */
    while (UNLIKELY(distance < COPY_CHUNK)) {
        copy_chunk(to, from);
        to += distance;
        distance *= 2;
        if (to >= end)
            return;
    }
    copy_with_slack(to, from, end);
}

/* Repeats earlier output without writing at or past `limit`, which the match must fit before. */
static inline void match_copy(uint8_t *to, size_t distance, size_t length, const uint8_t *limit)
{
    if ((size_t)(limit - to) - length >= COPY_SLACK) {
        match_copy_with_slack(to, distance, length);
        return;
    }
    for (const uint8_t *from = to - distance; length > 0; length--)
        *to++ = *from++;
}

#endif
