/* Decodes the .xz container, and the LZMA2 chunks and LZMA symbols inside it. */
#include "base/number.h"
#include "base/reader.h"
#include "compress/checksum.h"
#include "compress/formats.h"
#include "unspool/base.h"

enum {
    PROBABILITY_BITS = 11,
    ADAPTATION_SHIFT = 5,
    STATES = 12,
    LITERAL_STATES = 7, /* The states below this follow a literal. */
    MAX_CONTEXT_BITS = 4,
    POSITION_STATES = 1 << MAX_CONTEXT_BITS,
    MIN_MATCH = 2,
    SLOT_BITS = 6,
    FIRST_DIRECT_SLOT = 14,
    ALIGN_BITS = 4
};

typedef uint16_t probability;

struct length_model {
    probability is_long[2];
    probability low[POSITION_STATES][8];
    probability middle[POSITION_STATES][8];
    probability high[256];
};

struct lzma_model {
    probability is_match[STATES][POSITION_STATES];
    probability is_repeat[STATES];
    probability is_older[3][STATES];
    probability is_long_repeat[STATES][POSITION_STATES];
    probability slot[4][1 << SLOT_BITS];
    probability low_distance[128 - FIRST_DIRECT_SLOT + 1];
    probability align[1 << ALIGN_BITS];
    struct length_model match_length;
    struct length_model repeat_length;
    probability literal[1 << MAX_CONTEXT_BITS][0x300];
};

struct range_decoder {
    struct reader in;
    uint32_t range;
    uint32_t code;
};

enum xz_phase {
    XZ_BETWEEN_STREAMS,
    XZ_BETWEEN_BLOCKS,
    XZ_BETWEEN_CHUNKS,
    XZ_IN_CHUNK
};

struct xz {
    struct reader in;
    enum xz_phase phase;
    unsigned check;
    /* Offsets in the output. */
    size_t block_start;
    size_t dictionary_start;
    size_t chunk_end;
    bool needs_dictionary;
    bool needs_properties;

    unsigned literal_context_bits;
    size_t literal_position_mask;
    size_t position_mask;
    unsigned state;
    uint32_t recent[4]; /* The last distances, each less 1. */
    struct range_decoder range;
    union {
        struct lzma_model model;
        probability probabilities[sizeof(struct lzma_model) / sizeof(probability)];
    };
};

static ALWAYS_INLINE void range_normalize(struct range_decoder *coder)
{
    if (coder->range < UINT32_C(1) << 24) {
        coder->range <<= 8;
        coder->code = coder->code << 8 | read_u8(&coder->in);
    }
}

/* Well-compressed bits cannot be predicted, so this selects with masks and does not branch. */
static ALWAYS_INLINE unsigned range_bit(struct range_decoder *coder, probability *odds)
{
    uint32_t zero = *odds;
    uint32_t bound = (coder->range >> PROBABILITY_BITS) * zero;
    uint32_t bit = coder->code >= bound;
    uint32_t one = -bit;
    coder->code -= bound & one;
    coder->range = bound + ((coder->range - 2 * bound) & one);
    *odds = (probability)(zero + ((((1U << PROBABILITY_BITS) - zero) >> ADAPTATION_SHIFT) & ~one) -
                          ((zero >> ADAPTATION_SHIFT) & one));
    range_normalize(coder);
    return bit;
}

static ALWAYS_INLINE unsigned range_tree(struct range_decoder *coder, probability *tree,
                                         unsigned bits)
{
    unsigned node = 1;
    for (unsigned i = 0; i < bits; i++)
        node = 2 * node + range_bit(coder, &tree[node]);
    return node - (1U << bits);
}

static ALWAYS_INLINE uint32_t range_reverse_tree(struct range_decoder *coder, probability *tree,
                                                 unsigned bits)
{
    uint32_t value = 0;
    for (unsigned i = 0, node = 1; i < bits; i++) {
        unsigned bit = range_bit(coder, &tree[node]);
        node = 2 * node + bit;
        value |= bit << i;
    }
    return value;
}

static ALWAYS_INLINE uint32_t range_direct(struct range_decoder *coder, unsigned bits)
{
    uint32_t value = 0;
    while (bits-- > 0) {
        coder->range >>= 1;
        uint32_t bit = coder->code >= coder->range;
        coder->code -= coder->range & -bit;
        value = 2 * value + bit;
        range_normalize(coder);
    }
    return value;
}

/* After a match, the byte that would have continued it is context for as long as the bits agree. */
static ALWAYS_INLINE uint8_t decode_literal(struct xz *xz, struct range_decoder *coder,
                                            const uint8_t *out, size_t position)
{
    size_t previous = position > 0 ? out[-1] : 0;
    size_t context = (position & xz->literal_position_mask) << xz->literal_context_bits |
                     previous >> (8 - xz->literal_context_bits);
    probability *tree = xz->model.literal[context];
    unsigned state = xz->state;
    xz->state = state < 4 ? 0 : state - (state < 10 ? 3 : 6);
    if (state < LITERAL_STATES)
        return (uint8_t)range_tree(coder, tree, 8);

    unsigned expected = *(out - xz->recent[0] - 1);
    unsigned node = 1;
    for (unsigned agrees = 0x100; node < 0x100;) {
        expected <<= 1;
        unsigned bit = range_bit(coder, &tree[agrees + (expected & agrees) + node]);
        node = 2 * node + bit;
        agrees &= ~(expected ^ bit << 8);
    }
    return (uint8_t)node;
}

static ALWAYS_INLINE size_t decode_length(struct range_decoder *coder, struct length_model *model,
                                          size_t position_state)
{
    if (!range_bit(coder, &model->is_long[0]))
        return MIN_MATCH + range_tree(coder, model->low[position_state], 3);
    if (!range_bit(coder, &model->is_long[1]))
        return MIN_MATCH + 8 + range_tree(coder, model->middle[position_state], 3);
    return MIN_MATCH + 16 + range_tree(coder, model->high, 8);
}

static ALWAYS_INLINE uint32_t decode_distance(struct range_decoder *coder, struct lzma_model *model,
                                              size_t length)
{
    uint32_t slot = range_tree(coder, model->slot[min_size(length - MIN_MATCH, 3)], SLOT_BITS);
    if (slot < 4)
        return slot;
    unsigned bits = slot / 2 - 1;
    uint32_t base = (2 + slot % 2) << bits;
    if (slot < FIRST_DIRECT_SLOT)
        return base + range_reverse_tree(coder, model->low_distance + (base - slot), bits);
    base += range_direct(coder, bits - ALIGN_BITS) << ALIGN_BITS;
    return base + range_reverse_tree(coder, model->align, ALIGN_BITS);
}

/* Moves the distance at `age` out of the recent ones, and puts `distance` first. */
static ALWAYS_INLINE void recent_promote(uint32_t recent[4], unsigned age, uint32_t distance)
{
    recent[3] = age >= 3 ? recent[2] : recent[3];
    recent[2] = age >= 2 ? recent[1] : recent[2];
    recent[1] = age >= 1 ? recent[0] : recent[1];
    recent[0] = distance;
}

/* Returns a match's length, and leaves its distance first among the recent ones. */
static ALWAYS_INLINE size_t decode_match(struct xz *xz, struct range_decoder *coder,
                                         size_t position_state)
{
    struct lzma_model *model = &xz->model;
    unsigned state = xz->state;
    bool after_literal = state < LITERAL_STATES;
    if (!range_bit(coder, &model->is_repeat[state])) {
        size_t length = decode_length(coder, &model->match_length, position_state);
        recent_promote(xz->recent, 3, decode_distance(coder, model, length));
        xz->state = after_literal ? 7 : 10;
        return length;
    }
    unsigned age = 0;
    while (age < 3 && range_bit(coder, &model->is_older[age][state]))
        age++;
    if (age == 0 && !range_bit(coder, &model->is_long_repeat[state][position_state])) {
        xz->state = after_literal ? 9 : 11;
        return 1;
    }
    recent_promote(xz->recent, age, xz->recent[age]);
    xz->state = after_literal ? 8 : 11;
    return decode_length(coder, &model->repeat_length, position_state);
}

static bool decode_symbols(struct decoder *decoder, struct xz *xz, size_t wanted)
{
    struct range_decoder coder = xz->range;
    const uint8_t *dictionary = decoder->output + xz->dictionary_start;
    const uint8_t *end = decoder->output + xz->chunk_end;
    const uint8_t *stop = decoder->output + min_size(wanted, xz->chunk_end);
    uint8_t *out = decoder->output + decoder->produced;
    while (out < stop && !coder.in.overrun) {
        size_t position = (size_t)(out - dictionary);
        size_t position_state = position & xz->position_mask;
        if (!range_bit(&coder, &xz->model.is_match[xz->state][position_state])) {
            *out = decode_literal(xz, &coder, out, position);
            out++;
            continue;
        }
        size_t length = decode_match(xz, &coder, position_state);
        if (xz->recent[0] >= position || length > (size_t)(end - out))
            return false;
        match_copy(out, (size_t)xz->recent[0] + 1, length, end);
        out += length;
    }
    if (coder.in.overrun)
        return false;
    xz->range = coder;
    decoder->produced = (size_t)(out - decoder->output);
    if (out < end)
        return true;
    xz->phase = XZ_BETWEEN_CHUNKS;
    return coder.code == 0 && reader_left(&coder.in) == 0;
}

static bool read_properties(struct xz *xz)
{
    unsigned packed = read_u8(&xz->in);
    unsigned context_bits = packed % 9;
    unsigned literal_position_bits = packed / 9 % 5;
    unsigned position_bits = packed / 45;
    xz->literal_context_bits = context_bits;
    xz->literal_position_mask = (1U << literal_position_bits) - 1;
    xz->position_mask = (1U << position_bits) - 1;
    xz->needs_properties = false;
    return context_bits + literal_position_bits <= MAX_CONTEXT_BITS &&
           position_bits <= MAX_CONTEXT_BITS;
}

static void reset_model(struct xz *xz)
{
    xz->state = 0;
    memset(xz->recent, 0, sizeof xz->recent);
    for (size_t i = 0; i < sizeof xz->probabilities / sizeof(probability); i++)
        xz->probabilities[i] = 1 << (PROBABILITY_BITS - 1);
}

/* The first byte of a chunk. From CHUNK_LZMA up, each kind resets what the one before does. */
enum {
    CHUNK_END = 0,
    CHUNK_STORED_NEW_DICTIONARY = 1,
    CHUNK_STORED = 2,
    CHUNK_LZMA = 0x80,
    CHUNK_NEW_MODEL = 0xa0,
    CHUNK_NEW_PROPERTIES = 0xc0,
    CHUNK_NEW_DICTIONARY = 0xe0
};

static size_t read_chunk_size(struct reader *in)
{
    return (size_t)__builtin_bswap16(read_u16(in)) + 1;
}

static bool start_lzma_chunk(struct xz *xz, unsigned control)
{
    size_t packed_size = read_chunk_size(&xz->in);
    if (control >= CHUNK_NEW_PROPERTIES ? !read_properties(xz) : xz->needs_properties)
        return false;
    if (control >= CHUNK_NEW_MODEL)
        reset_model(xz);
    struct reader in = read_block(&xz->in, packed_size);
    uint8_t zero = read_u8(&in);
    uint32_t code = __builtin_bswap32(read_u32(&in));
    xz->range = (struct range_decoder){in, UINT32_MAX, code};
    xz->phase = XZ_IN_CHUNK;
    return zero == 0 && !in.overrun;
}

static bool start_chunk(struct decoder *decoder, struct xz *xz, unsigned control)
{
    if (control == CHUNK_STORED_NEW_DICTIONARY || control >= CHUNK_NEW_DICTIONARY) {
        xz->dictionary_start = decoder->produced;
        xz->needs_dictionary = false;
        xz->needs_properties = true;
    }
    size_t size = (control >= CHUNK_LZMA ? (control & 0x1f) << 16 : 0) + read_chunk_size(&xz->in);
    if (xz->needs_dictionary || size > decoder->output_size - decoder->produced)
        return false;
    xz->chunk_end = decoder->produced + size;
    if (control >= CHUNK_LZMA)
        return start_lzma_chunk(xz, control);
    const uint8_t *bytes = read_bytes(&xz->in, size);
    if (control > CHUNK_STORED || !bytes)
        return false;
    memcpy(decoder->output + decoder->produced, bytes, size);
    decoder->produced += size;
    return true;
}

/* The container, by the sections of "The .xz File Format" 1.1. */
#define STREAM_MAGIC UINT64_C(0x005a587a37fd)
enum {
    STREAM_MAGIC_SIZE = 6,
    FOOTER_MAGIC = 0x5a59,
    HEADER_SIZE = 12,
    FOOTER_SIZE = 12,
    ALIGNMENT = 4,
    CHECK_CRC32 = 1,
    CHECK_CRC64 = 4,
    FILTER_LZMA2 = 0x21
};

static bool skip_padding(struct reader *in)
{
    return read_unsigned(in, -reader_offset(in) % ALIGNMENT) == 0 && !in->overrun;
}

/* Reads the CRC of everything from `start` to here. */
static bool read_crc(struct reader *in, const uint8_t *start)
{
    uint32_t actual = crc32_update(0, start, (size_t)(in->at - start));
    return read_u32(in) == actual && !in->overrun;
}

/* Sections 3.3 and 3.4. Like xz itself, this passes over a check of a kind that it lacks. */
static bool finish_block(const struct decoder *decoder, struct xz *xz)
{
    const uint8_t *data = decoder->output + xz->block_start;
    size_t size = decoder->produced - xz->block_start;
    xz->phase = XZ_BETWEEN_BLOCKS;
    if (!skip_padding(&xz->in))
        return false;
    struct reader check = read_block(&xz->in, xz->check ? 4U << (xz->check - 1) / 3 : 0);
    return !check.overrun &&
           (xz->check != CHECK_CRC32 || read_u32(&check) == crc32_update(0, data, size)) &&
           (xz->check != CHECK_CRC64 || read_u64(&check) == crc64_of(data, size));
}

static bool next_chunk(struct decoder *decoder, struct xz *xz)
{
    unsigned control = read_u8(&xz->in);
    return control == CHUNK_END ? finish_block(decoder, xz) : start_chunk(decoder, xz, control);
}

/* Section 3.1. The dictionary's size does not matter, because all the output stays at hand. */
static int start_block(const struct decoder *decoder, struct xz *xz)
{
    enum {
        HAS_PACKED_SIZE = 0x40,
        HAS_SIZE = 0x80
    };
    struct reader header = read_block(&xz->in, (uint64_t)*xz->in.at * ALIGNMENT);
    if (header.overrun || !read_crc(&xz->in, header.start))
        return UNSPOOL_ERROR_BAD_DATA;
    read_u8(&header);
    unsigned flags = read_u8(&header);
    if (flags & HAS_PACKED_SIZE)
        read_uleb(&header);
    if (flags & HAS_SIZE)
        read_uleb(&header);
    if (flags % HAS_PACKED_SIZE != 0 || read_uleb(&header) != FILTER_LZMA2)
        return UNSPOOL_ERROR_UNSUPPORTED;
    xz->block_start = decoder->produced;
    xz->needs_dictionary = true;
    xz->phase = XZ_BETWEEN_CHUNKS;
    return 0;
}

struct index_totals {
    uint64_t packed;
    uint64_t decoded;
};

/* Reads an index (section 4) and the footer after it (section 2.1.2), and adds up the blocks. */
static bool read_index(struct reader *in, struct index_totals *totals)
{
    const uint8_t *start = in->at;
    if (read_u8(in) != 0)
        return false;
    for (uint64_t count = read_uleb(in); count > 0 && !in->overrun; count--) {
        if (__builtin_add_overflow(totals->packed, align_up(read_uleb(in), ALIGNMENT),
                                   &totals->packed) ||
            __builtin_add_overflow(totals->decoded, read_uleb(in), &totals->decoded))
            return false;
    }
    if (!skip_padding(in) || !read_crc(in, start))
        return false;
    uint32_t crc = read_u32(in);
    const uint8_t *fields = read_bytes(in, 6);
    return read_u16(in) == FOOTER_MAGIC && crc == crc32_update(0, fields, 6);
}

/* Sections 2.1.1 and 2.2. */
static bool start_stream(struct xz *xz)
{
    struct reader ahead = xz->in;
    if (read_u32(&ahead) == 0 && reader_offset(&xz->in) > 0) {
        xz->in = ahead;
        return !ahead.overrun;
    }
    if (read_unsigned(&xz->in, STREAM_MAGIC_SIZE) != STREAM_MAGIC)
        return false;
    const uint8_t *flags = xz->in.at;
    xz->check = __builtin_bswap16(read_u16(&xz->in));
    xz->phase = XZ_BETWEEN_BLOCKS;
    return xz->check < 16 && read_crc(&xz->in, flags);
}

static int xz_step(struct decoder *decoder, struct xz *xz, size_t wanted)
{
    bool good = false;
    switch (xz->phase) {
    case XZ_BETWEEN_STREAMS:
        good = start_stream(xz);
        break;
    case XZ_BETWEEN_BLOCKS:
        if (reader_left(&xz->in) > 0 && *xz->in.at != 0)
            return start_block(decoder, xz);
        good = read_index(&xz->in, &(struct index_totals){0});
        xz->phase = XZ_BETWEEN_STREAMS;
        break;
    case XZ_BETWEEN_CHUNKS:
        good = next_chunk(decoder, xz);
        break;
    case XZ_IN_CHUNK:
        good = decode_symbols(decoder, xz, wanted);
        break;
    }
    return good ? 0 : UNSPOOL_ERROR_BAD_DATA;
}

static int xz_run(struct decoder *decoder, size_t wanted)
{
    struct xz *xz = decoder->state;
    int error = 0;
    while (error == 0 && decoder->produced < wanted &&
           (xz->phase != XZ_BETWEEN_STREAMS || reader_left(&xz->in) > 0))
        error = xz_step(decoder, xz, wanted);
    return error;
}

static void xz_start(struct decoder *decoder)
{
    struct xz *xz = decoder->state;
    xz->in = reader_over(decoder->input, decoder->input_size);
    xz->phase = XZ_BETWEEN_STREAMS;
}

/* Works backwards: each footer locates its index, and each index the start of its stream. */
int xz_output_size(const uint8_t *input, size_t input_size, uint64_t *size)
{
    struct index_totals totals = {0};
    size_t end = input_size;
    do {
        if (end < HEADER_SIZE + FOOTER_SIZE)
            return UNSPOOL_ERROR_BAD_DATA;
        uint64_t tail = load_word(input + end - sizeof tail);
        if (tail >> 32 == 0) {
            end -= ALIGNMENT;
            continue;
        }
        uint64_t trailer = ((uint64_t)(uint32_t)tail + 1) * ALIGNMENT + FOOTER_SIZE;
        if (trailer > end - HEADER_SIZE)
            return UNSPOOL_ERROR_BAD_DATA;
        end -= (size_t)trailer;
        struct reader in = reader_over(input + end, (size_t)trailer);
        totals.packed = HEADER_SIZE;
        if (!read_index(&in, &totals) || totals.packed > end)
            return UNSPOOL_ERROR_BAD_DATA;
        end -= (size_t)totals.packed;
    } while (end > 0);
    *size = totals.decoded;
    return 0;
}

const struct compression_format xz_format = {
    .state_size = sizeof(struct xz),
    .best_ratio = 8192, /* The longest match takes 14 decisions, of 0.022 bits or more each. */
    .start = xz_start,
    .run = xz_run,
};
