/* Decodes LZ4, by its "Frame Format" 1.6 and "Block Format" descriptions. */
#include "base/number.h"
#include "compress/checksum.h"
#include "compress/formats.h"
#include "unspool/base.h"

#define LZ4_MAGIC UINT32_C(0x184d2204)
#define BLOCK_IS_STORED UINT32_C(0x80000000)

enum {
    LZ4_WINDOW = 64 * 1024,
    LZ4_LARGEST_BLOCK = 4 << 20,
    LZ4_LONGEST_HEADER = 19,
    LZ4_MIN_MATCH = 4,
    LENGTH_CONTINUES = 15,
};

/* The flags of a frame. */
enum {
    HAS_DICTIONARY = 0x01,
    RESERVED_FLAG = 0x02,
    HAS_CONTENT_CHECKSUM = 0x04,
    HAS_CONTENT_SIZE = 0x08,
    HAS_BLOCK_CHECKSUMS = 0x10,
    VERSION_MASK = 0xc0,
    VERSION_1 = 0x40,
};

struct lz4 {
    bool in_frame;
    unsigned flags;
    uint64_t frame_start; /* In the output. */
    uint64_t frame_size;
    struct xxh32 hash;
};

static uint32_t xxh32_of(const uint8_t *start, const uint8_t *end)
{
    struct xxh32 hash = xxh32_start();
    xxh32_add(&hash, start, end);
    return xxh32_finish(&hash, start + hash.size, end);
}

static int lz4_start_frame(struct decoder *decoder, struct lz4 *state)
{
    struct reader *in = &decoder->in;
    uint32_t magic = read_u32(in);
    if (decoder_skip_frame(decoder, magic))
        return 0;
    const uint8_t *descriptor = in->at;
    unsigned flags = read_u8(in);
    read_u8(in); /* The size of its largest block. */
    uint64_t size = flags & HAS_CONTENT_SIZE ? read_u64(in) : 0;
    read_bytes(in, flags & HAS_DICTIONARY ? sizeof(uint32_t) : 0);
    uint8_t check = (uint8_t)(xxh32_of(descriptor, in->at) >> 8);
    if (magic != LZ4_MAGIC || read_u8(in) != check || in->overrun ||
        (flags & (VERSION_MASK | RESERVED_FLAG)) != VERSION_1)
        return UNSPOOL_ERROR_BAD_DATA;
    *state = (struct lz4){true, flags, decoder_output_position(decoder), size, xxh32_start()};
    decoder->window = LZ4_WINDOW;
    return flags & HAS_DICTIONARY ? UNSPOOL_ERROR_UNSUPPORTED : 0;
}

static size_t read_length(struct reader *in, size_t length)
{
    for (bool continues = length == LENGTH_CONTINUES; continues;) {
        uint8_t more = read_u8(in);
        length += more;
        continues = more == UINT8_MAX;
    }
    return length;
}

/* Each sequence is literals and then a match, but the last has no match. */
static bool decode_sequences(struct decoder *decoder, const struct lz4 *state, struct reader in)
{
    const uint8_t *frame = decoder_output_at(decoder, state->frame_start);
    uint8_t *out = decoder->output + decoder->produced;
    const uint8_t *limit =
        out + min_size(decoder->output_size - decoder->produced, LZ4_LARGEST_BLOCK);
    for (;;) {
        unsigned token = read_u8(&in);
        size_t length = read_length(&in, token >> 4);
        const uint8_t *literals = read_bytes(&in, length);
        if (in.overrun || length > (size_t)(limit - out))
            return false;
        if (reader_left(&in) >= COPY_SLACK && (size_t)(limit - out) - length >= COPY_SLACK)
            copy_with_slack(out, literals, out + length);
        else
            memcpy(out, literals, length);
        out += length;
        if (reader_left(&in) == 0)
            break;

        size_t distance = read_u16(&in);
        length = read_length(&in, token & 15) + LZ4_MIN_MATCH;
        if (distance - 1 >= (size_t)(out - frame) || length > (size_t)(limit - out))
            return false;
        match_copy(out, distance, length, limit);
        out += length;
    }
    decoder->produced = (size_t)(out - decoder->output);
    return true;
}

static const uint8_t *first_unhashed(const struct decoder *decoder, const struct lz4 *state)
{
    return decoder_output_at(decoder, state->frame_start + state->hash.size);
}

static bool lz4_finish_frame(struct decoder *decoder, struct lz4 *state)
{
    state->in_frame = false;
    decoder->can_end = true;
    if (state->flags & HAS_CONTENT_CHECKSUM &&
        read_u32(&decoder->in) != xxh32_finish(&state->hash, first_unhashed(decoder, state),
                                               decoder->output + decoder->produced))
        return false;
    return !decoder->in.overrun &&
           (!(state->flags & HAS_CONTENT_SIZE) ||
            state->frame_size == decoder_output_position(decoder) - state->frame_start);
}

static bool lz4_decode_block(struct decoder *decoder, struct lz4 *state)
{
    struct reader *in = &decoder->in;
    uint32_t header = read_u32(in);
    if (header == 0)
        return lz4_finish_frame(decoder, state);
    size_t size = header & ~BLOCK_IS_STORED;
    struct reader block = read_block(in, size);
    if (in->overrun || size > LZ4_LARGEST_BLOCK ||
        (state->flags & HAS_BLOCK_CHECKSUMS && read_u32(in) != xxh32_of(block.at, block.end)))
        return false;

    if (header & BLOCK_IS_STORED) {
        if (size > decoder->output_size - decoder->produced)
            return false;
        memcpy(decoder->output + decoder->produced, block.at, size);
        decoder->produced += size;
    } else if (!decode_sequences(decoder, state, block)) {
        return false;
    }
    if (state->flags & HAS_CONTENT_CHECKSUM)
        xxh32_add(&state->hash, first_unhashed(decoder, state),
                  decoder->output + decoder->produced);
    return true;
}

static int lz4_step(struct decoder *decoder, size_t wanted)
{
    (void)wanted;
    struct lz4 *state = decoder->state;
    if (!state->in_frame)
        return lz4_start_frame(decoder, state);
    return lz4_decode_block(decoder, state) ? 0 : UNSPOOL_ERROR_BAD_DATA;
}

/* A block has a word before it, and may have a checksum after it. */
static size_t lz4_step_input(const struct decoder *decoder)
{
    const struct lz4 *state = decoder->state;
    struct reader ahead = decoder->in;
    size_t size = min_size(read_u32(&ahead) & ~BLOCK_IS_STORED, LZ4_LARGEST_BLOCK);
    return state->in_frame ? size + 2 * sizeof(uint32_t) : LZ4_LONGEST_HEADER;
}

static void lz4_start(struct decoder *decoder)
{
    struct lz4 *state = decoder->state;
    state->in_frame = false;
}

const struct compression_format lz4_format = {
    .state_size = sizeof(struct lz4),
    .best_ratio = UINT8_MAX,
    .start = lz4_start,
    .step = lz4_step,
    .step_output = LZ4_LARGEST_BLOCK,
    .step_input = lz4_step_input,
};
