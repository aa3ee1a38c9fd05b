/* Decodes the two containers of deflate: zlib (RFC 1950) and gzip (RFC 1952). */
#include "compress/checksum.h"
#include "compress/inflate.h"
#include "unspool/base.h"

enum {
    METHOD_DEFLATE = 8,
    DEFLATE_WINDOW = 32 * 1024,
    GZIP_MAGIC = 0x8b1f,
    /* This holds a stored block, or a gzip header with all of its fields. */
    DEFLATE_STEP_SIZE = 128 * 1024,
    DEFLATE_BEST_RATIO = 4 * MAX_MATCH, /* A match takes two bits or more. */
};

struct container {
    struct inflate inflate;
    bool has_header;
    uint32_t crc, size; /* Of a gzip member so far. */
};

static void container_start(struct decoder *decoder)
{
    struct container *state = decoder->state;
    state->has_header = false;
    state->crc = state->size = 0;
    inflate_start(&state->inflate);
    decoder->window = DEFLATE_WINDOW;
}

static int zlib_read_header(struct reader *in)
{
    enum {
        MAX_WINDOW_CODE = 7,
        PRESET_DICTIONARY = 0x20
    };
    unsigned method = read_u8(in), flags = read_u8(in);
    if (method % 16 != METHOD_DEFLATE || method / 16 > MAX_WINDOW_CODE ||
        (method << 8 | flags) % 31 != 0)
        return UNSPOOL_ERROR_BAD_DATA;
    return flags & PRESET_DICTIONARY ? UNSPOOL_ERROR_UNSUPPORTED : 0;
}

static int zlib_step(struct decoder *decoder, size_t wanted)
{
    struct container *state = decoder->state;
    struct reader *in = &decoder->in;
    if (!state->has_header) {
        state->has_header = true;
        return zlib_read_header(in);
    }
    if (state->inflate.phase != INFLATE_ENDED)
        return inflate_step(decoder, &state->inflate, wanted) ? 0 : UNSPOOL_ERROR_BAD_DATA;

    uint32_t stated = (uint32_t)read_big_endian(in, sizeof stated);
    read_bytes(in, reader_left(in)); /* A section may be padded. */
    decoder->can_end = true;
    bool is_sound = !in->overrun && stated == adler32_of(decoder->output, decoder->produced);
    return is_sound ? 0 : UNSPOOL_ERROR_BAD_DATA;
}

static bool gzip_read_header(struct reader *in)
{
    enum {
        HAS_CRC = 0x02,
        HAS_EXTRA = 0x04,
        HAS_NAME = 0x08,
        HAS_COMMENT = 0x10,
        RESERVED = 0xe0,
        TIME_AND_SYSTEM_SIZE = 6,
    };
    if (read_u16(in) != GZIP_MAGIC || read_u8(in) != METHOD_DEFLATE)
        return false;
    unsigned flags = read_u8(in);
    read_bytes(in, TIME_AND_SYSTEM_SIZE);
    if (flags & HAS_EXTRA)
        read_bytes(in, read_u16(in));
    if (flags & HAS_NAME)
        read_string(in);
    if (flags & HAS_COMMENT)
        read_string(in);
    if (flags & HAS_CRC)
        read_u16(in);
    return !(flags & RESERVED) && !in->overrun;
}

/* A file is a series of members, and a tape may have padded it with zeros. */
static int gzip_step(struct decoder *decoder, size_t wanted)
{
    struct container *state = decoder->state;
    struct reader *in = &decoder->in;
    bool is_sound;
    if (state->has_header && state->inflate.phase == INFLATE_ENDED) {
        is_sound = read_u32(in) == state->crc && read_u32(in) == state->size && !in->overrun;
        container_start(decoder);
        decoder->can_end = true;
    } else if (state->has_header) {
        size_t start = decoder->produced;
        is_sound = inflate_step(decoder, &state->inflate, wanted);
        state->crc = crc32_update(state->crc, decoder->output + start, decoder->produced - start);
        state->size += (uint32_t)(decoder->produced - start);
    } else if (decoder_input_position(decoder) > 0 && reader_left(in) > 0 && *in->at == 0) {
        read_u8(in);
        is_sound = decoder->can_end = true;
    } else {
        is_sound = state->has_header = gzip_read_header(in);
    }
    return is_sound ? 0 : UNSPOOL_ERROR_BAD_DATA;
}

static size_t gzip_step_input(const struct decoder *decoder)
{
    (void)decoder;
    return DEFLATE_STEP_SIZE;
}

/* The checksum is computed over the whole output at the end, so zlib cannot be streamed. */
const struct compression_format zlib_format = {
    .state_size = sizeof(struct container),
    .best_ratio = DEFLATE_BEST_RATIO,
    .start = container_start,
    .step = zlib_step,
};

const struct compression_format gzip_format = {
    .state_size = sizeof(struct container),
    .best_ratio = DEFLATE_BEST_RATIO,
    .start = container_start,
    .step = gzip_step,
    .step_output = DEFLATE_STEP_SIZE,
    .step_input = gzip_step_input,
};
