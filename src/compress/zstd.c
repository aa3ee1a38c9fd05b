/* Decodes Zstandard (RFC 8878), a block at a time. */
#include "base/number.h"
#include "base/reader.h"
#include "compress/checksum.h"
#include "compress/formats.h"
#include "compress/fse.h"
#include "unspool/base.h"

#define FRAME_MAGIC UINT32_C(0xfd2fb528)

enum {
    MAX_BLOCK_SIZE = 128 * 1024,
    LONGEST_FRAME_HEADER = 18,
    BLOCK_HEADER_SIZE = 3,
    HUFFMAN_BITS = 11,
    HUFFMAN_STREAMS = 4,
    SYMBOLS_PER_REFILL = WINDOW_BITS / HUFFMAN_BITS,
    MAX_WEIGHT_LOG = 6,
    STATE_UPDATE_BITS = 9 + 8 + 9
};

/* The three numbers of a sequence, in the order of their tables in a block. */
enum field {
    LITERAL_LENGTH,
    OFFSET,
    MATCH_LENGTH,
    FIELDS
};

/* Sections 3.1.1.3.2.1.1 and 3.1.1.3.2.2. */
/* clang-format off */
static const struct alphabet alphabets[FIELDS] = {
    [LITERAL_LENGTH] = {36, 0, 9, 6,
        {[16] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
        {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1,
         1, 1, -1, -1, -1, -1}},
    [OFFSET] = {32, 1, 8, 5,
        {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
         25, 26, 27, 28, 29, 30, 31},
        {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1,
         -1}},
    [MATCH_LENGTH] = {53, 3, 9, 6,
        {[32] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
        {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
         1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1}},
};
/* clang-format on */
static const struct alphabet weight_alphabet = {.symbols = HUFFMAN_BITS + 1,
                                                .max_log = MAX_WEIGHT_LOG};

struct zstd {
    bool in_frame;
    bool has_checksum;
    bool has_huffman;
    struct xxh64 hash;
    uint64_t frame_start; /* In the output. */
    uint64_t frame_size;  /* As the header states it, or UINT64_MAX. */
    size_t recent[3];     /* The repeat offsets. */
    struct fse_table tables[FIELDS];
    struct fse_cell weight_cells[1 << MAX_WEIGHT_LOG];
    uint8_t weights[256];
    uint16_t huffman[1 << HUFFMAN_BITS]; /* The symbol, above the length of its code. */
    size_t literal_count;
    uint8_t literals[MAX_BLOCK_SIZE + COPY_SLACK];
};

/* Section 4.2.1.2: two states take turns until the bits run out. Returns the count, or 0. */
static size_t read_coded_weights(struct zstd *state, struct reader in)
{
    int16_t counts[MAX_FSE_SYMBOLS] = {0};
    struct backward_bits bits;
    unsigned log = fse_read_counts(&in, &weight_alphabet, counts);
    if (log == 0 || !bits_open(&bits, in))
        return 0;
    fse_build(state->weight_cells, log, &weight_alphabet, counts);
    const struct fse_cell *cells[2];
    cells[0] = &state->weight_cells[bits_take(&bits, log)];
    cells[1] = &state->weight_cells[bits_take(&bits, log)];
    for (size_t count = 0; count < sizeof state->weights - 1; count++) {
        state->weights[count] = (uint8_t)cells[count % 2]->base;
        if (bits.left < 0)
            return count + 1;
        bits_refill(&bits);
        cells[count % 2] = fse_advance(state->weight_cells, cells[count % 2], &bits);
    }
    return 0;
}

static size_t read_weights(struct zstd *state, struct reader *in)
{
    size_t header = read_u8(in);
    if (header < 128)
        return read_coded_weights(state, read_block(in, header));
    size_t count = header - 127;
    for (size_t i = 0; i < count; i += 2) {
        uint8_t pair = read_u8(in);
        state->weights[i] = pair >> 4;
        state->weights[i + 1] = pair & 15;
    }
    return in->overrun ? 0 : count;
}

/* Section 4.2.1. The table is always HUFFMAN_BITS wide, so that a look-up shifts by a constant. */
static bool read_huffman_table(struct zstd *state, struct reader *in)
{
    size_t count = read_weights(state, in);
    uint32_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += 1U << state->weights[i] >> 1;
    if (total == 0 || total >= 1U << HUFFMAN_BITS)
        return false;
    /* The last weight is whatever brings the total to a power of two. */
    unsigned bits = top_bit(total) + 1;
    uint32_t rest = (1U << bits) - total;
    if (rest & (rest - 1))
        return false;
    state->weights[count++] = (uint8_t)(top_bit(rest) + 1);

    uint16_t *entry = state->huffman;
    for (unsigned weight = 1; weight <= bits; weight++) {
        unsigned length = bits + 1 - weight;
        for (size_t symbol = 0; symbol < count; symbol++) {
            size_t copies = state->weights[symbol] == weight ? 1U << (HUFFMAN_BITS - length) : 0;
            while (copies-- > 0)
                *entry++ = (uint16_t)(symbol << 8 | length);
        }
    }
    state->has_huffman = true;
    /* Some symbol must have a weight of 1, which makes its code the longest and the first. */
    return (uint8_t)state->huffman[0] == bits;
}

static ALWAYS_INLINE void huffman_decode(const uint16_t *table, struct backward_bits *in,
                                         uint8_t *out, size_t count)
{
    bits_refill(in);
#pragma GCC unroll 5
    for (size_t i = 0; i < count; i++) {
        unsigned entry = table[in->window >> (64 - HUFFMAN_BITS)];
        in->window <<= entry & 63;
        in->left -= (uint8_t)entry;
        out[i] = (uint8_t)(entry >> 8);
    }
}

static bool huffman_finish(const uint16_t *table, struct backward_bits in, uint8_t *out,
                           size_t count)
{
    for (size_t done = 0; done < count; done += SYMBOLS_PER_REFILL)
        huffman_decode(table, &in, out + done, min_size(count - done, SYMBOLS_PER_REFILL));
    return in.left == 0;
}

/* The streams take turns, so that the processor works on four chains of look-ups at once. */
static bool huffman_decode_four(const uint16_t *table, struct reader in, uint8_t *out, size_t count)
{
    struct backward_bits streams[HUFFMAN_STREAMS];
    struct reader sizes = read_block(&in, (HUFFMAN_STREAMS - 1) * sizeof(uint16_t));
    for (size_t i = 0; i < HUFFMAN_STREAMS; i++) {
        size_t size = reader_left(&sizes) > 0 ? read_u16(&sizes) : reader_left(&in);
        if (!bits_open(&streams[i], read_block(&in, size)))
            return false;
    }
    size_t share = (count + HUFFMAN_STREAMS - 1) / HUFFMAN_STREAMS;
    if (count < (HUFFMAN_STREAMS - 1) * share)
        return false;
    size_t last = count - (HUFFMAN_STREAMS - 1) * share;
    size_t done = 0;
    for (; last - done >= SYMBOLS_PER_REFILL; done += SYMBOLS_PER_REFILL) {
#pragma GCC unroll 4
        for (size_t i = 0; i < HUFFMAN_STREAMS; i++)
            huffman_decode(table, &streams[i], out + i * share + done, SYMBOLS_PER_REFILL);
    }
    for (size_t i = 0; i < HUFFMAN_STREAMS; i++) {
        size_t size = i < HUFFMAN_STREAMS - 1 ? share : last;
        if (!huffman_finish(table, streams[i], out + i * share + done, size - done))
            return false;
    }
    return true;
}

/* Blocks, literals and tables all number their first three kinds of content alike. */
enum {
    KIND_PLAIN,
    KIND_RUN,
    KIND_CODED,
    KIND_REPEAT
};

static bool copy_uncoded(struct reader *in, unsigned kind, uint8_t *out, size_t size)
{
    const uint8_t *bytes = read_bytes(in, kind == KIND_RUN ? 1 : size);
    if (bytes && kind == KIND_RUN)
        memset(out, *bytes, size);
    else if (bytes)
        memcpy(out, bytes, size);
    return !in->overrun;
}

/* Section 3.1.1.3.1. */
static bool read_literals(struct zstd *state, struct reader *in)
{
    unsigned first = read_u8(in);
    unsigned kind = first & 3;
    unsigned format = first >> 2 & 3;
    if (kind < KIND_CODED) {
        size_t count =
            format % 2 ? first >> 4 | (size_t)read_unsigned(in, (format + 1) / 2) << 4 : first >> 3;
        state->literal_count = count;
        return count <= MAX_BLOCK_SIZE && copy_uncoded(in, kind, state->literals, count);
    }

    unsigned width = format < 2 ? 10 : 6 + 4 * format;
    uint64_t sizes = first >> 4 | read_unsigned(in, width / 4) << 4;
    size_t count = (size_t)sizes & ((1U << width) - 1);
    struct reader coded = read_block(in, sizes >> width);
    state->literal_count = count;
    if (count > MAX_BLOCK_SIZE ||
        !(kind == KIND_CODED ? read_huffman_table(state, &coded) : state->has_huffman))
        return false;
    if (format != 0)
        return huffman_decode_four(state->huffman, coded, state->literals, count);
    struct backward_bits bits;
    return bits_open(&bits, coded) && huffman_finish(state->huffman, bits, state->literals, count);
}

static bool read_sequence_table(struct fse_table *table, const struct alphabet *alphabet,
                                unsigned kind, struct reader *in)
{
    int16_t counts[MAX_FSE_SYMBOLS] = {0};
    if (kind == KIND_REPEAT)
        return table->defined;
    table->log = alphabet->default_log;
    if (kind == KIND_RUN) {
        unsigned symbol = read_u8(in);
        if (symbol >= alphabet->symbols)
            return false;
        counts[symbol] = 1;
        table->log = 0;
    } else if (kind == KIND_CODED) {
        table->log = fse_read_counts(in, alphabet, counts);
        if (table->log == 0)
            return false;
    }
    fse_build(table->cells, table->log, alphabet,
              kind == KIND_PLAIN ? alphabet->default_counts : counts);
    table->defined = true;
    return true;
}

/* Section 3.1.1.5: the values 1 to 3 pick a recent offset, and the one used moves to the front. */
static ALWAYS_INLINE size_t offset_resolve(size_t recent[3], size_t value, bool no_literals)
{
    size_t offset = value - 3;
    size_t pick = 3;
    if (value <= 3) {
        pick = value - 1 + no_literals;
        if (pick == 0)
            return recent[0];
        offset = pick == 1 ? recent[1] : pick == 2 ? recent[2] : recent[0] - 1;
    }
    if (pick != 1)
        recent[2] = recent[1];
    recent[1] = recent[0];
    recent[0] = offset;
    return offset;
}

/* Decodes and carries out `count` sequences, and leaves in `literals` those that none took. */
static NOINLINE bool run_sequences(struct decoder *decoder, struct zstd *state,
                                   struct reader stream, size_t count, struct reader *literals)
{
    struct backward_bits in;
    if (!bits_open(&in, stream))
        return false;
    const struct fse_table *tables = state->tables;
    const struct fse_cell *cells[FIELDS];
#pragma GCC unroll 3
    for (size_t field = 0; field < FIELDS; field++)
        cells[field] = &tables[field].cells[bits_take(&in, tables[field].log)];
    const uint8_t *literal = literals->at;
    const uint8_t *frame = decoder_output_at(decoder, state->frame_start);
    const uint8_t *limit = decoder->output + decoder->output_size;
    uint8_t *out = decoder->output + decoder->produced;

    while (count-- > 0) {
        bits_refill(&in);
        size_t offset = cells[OFFSET]->base + bits_take(&in, cells[OFFSET]->extra_bits);
        size_t length = cells[MATCH_LENGTH]->base;
        size_t copied = cells[LITERAL_LENGTH]->base;
        if (cells[MATCH_LENGTH]->extra_bits | cells[LITERAL_LENGTH]->extra_bits) {
            length += bits_take(&in, cells[MATCH_LENGTH]->extra_bits);
            bits_refill(&in);
            copied += bits_take(&in, cells[LITERAL_LENGTH]->extra_bits);
        }
        _Static_assert(31 + STATE_UPDATE_BITS <= WINDOW_BITS, "an offset needs no refill after it");
        if (LIKELY(count > 0)) {
            cells[LITERAL_LENGTH] =
                fse_advance(tables[LITERAL_LENGTH].cells, cells[LITERAL_LENGTH], &in);
            cells[MATCH_LENGTH] = fse_advance(tables[MATCH_LENGTH].cells, cells[MATCH_LENGTH], &in);
            cells[OFFSET] = fse_advance(tables[OFFSET].cells, cells[OFFSET], &in);
        }
        offset = offset_resolve(state->recent, offset, copied == 0);

        if (UNLIKELY(copied > (size_t)(literals->end - literal) ||
                     offset - 1 >= (size_t)(out - frame) + copied))
            return false;
        if (LIKELY(copied + length + COPY_SLACK <= (size_t)(limit - out))) {
            copy_with_slack(out, literal, out + copied);
            match_copy_with_slack(out + copied, offset, length);
        } else if (copied + length <= (size_t)(limit - out)) {
            memcpy(out, literal, copied);
            match_copy(out + copied, offset, length, limit);
        } else {
            return false;
        }
        literal += copied;
        out += copied + length;
    }
    literals->at = literal;
    if (in.left != 0)
        return false;
    decoder->produced = (size_t)(out - decoder->output);
    return true;
}

/* Section 3.1.1.3.2.1. */
static bool read_sequences(struct decoder *decoder, struct zstd *state, struct reader *in,
                           struct reader *literals)
{
    size_t count = read_u8(in);
    if (count == 255)
        count = read_u16(in) + 0x7f00U;
    else if (count >= 128)
        count = (count - 128) << 8 | read_u8(in);
    if (count == 0)
        return !in->overrun && reader_left(in) == 0;
    unsigned kinds = read_u8(in);
    if (kinds & 3) /* Reserved. */
        return false;
    for (unsigned field = 0; field < FIELDS; field++) {
        unsigned kind = kinds >> (6 - 2 * field) & 3;
        if (!read_sequence_table(&state->tables[field], &alphabets[field], kind, in))
            return false;
    }
    return run_sequences(decoder, state, *in, count, literals);
}

static bool emit_uncoded(struct decoder *decoder, struct reader *in, unsigned kind, size_t size)
{
    if (size > decoder->output_size - decoder->produced ||
        !copy_uncoded(in, kind, decoder->output + decoder->produced, size))
        return false;
    decoder->produced += size;
    return true;
}

static bool decode_coded_block(struct decoder *decoder, struct zstd *state, struct reader in)
{
    if (!read_literals(state, &in))
        return false;
    struct reader literals = reader_over(state->literals, state->literal_count, ORDER_LITTLE);
    size_t start = decoder->produced;
    return read_sequences(decoder, state, &in, &literals) &&
           emit_uncoded(decoder, &literals, KIND_PLAIN, reader_left(&literals)) &&
           decoder->produced - start <= MAX_BLOCK_SIZE;
}

static const uint8_t *first_unhashed(const struct decoder *decoder, const struct zstd *state)
{
    return decoder_output_at(decoder, state->frame_start + state->hash.size);
}

static bool finish_frame(struct decoder *decoder, struct zstd *state)
{
    uint64_t size = decoder_output_position(decoder) - state->frame_start;
    state->in_frame = false;
    decoder->can_end = true;
    if (state->has_checksum &&
        read_u32(&decoder->in) != (uint32_t)xxh64_finish(&state->hash,
                                                         first_unhashed(decoder, state),
                                                         decoder->output + decoder->produced))
        return false;
    return !decoder->in.overrun && (state->frame_size == UINT64_MAX || state->frame_size == size);
}

/* Section 3.1.1.2. */
static bool decode_next_block(struct decoder *decoder, struct zstd *state)
{
    uint32_t header = (uint32_t)read_unsigned(&decoder->in, BLOCK_HEADER_SIZE);
    unsigned kind = header >> 1 & 3;
    size_t size = header >> 3;
    if (size > MAX_BLOCK_SIZE || kind == KIND_REPEAT)
        return false;
    bool decoded = kind == KIND_CODED
                       ? decode_coded_block(decoder, state, read_block(&decoder->in, size))
                       : emit_uncoded(decoder, &decoder->in, kind, size);
    if (decoded && state->has_checksum)
        xxh64_add(&state->hash, first_unhashed(decoder, state),
                  decoder->output + decoder->produced);
    return decoded && (!(header & 1) || finish_frame(decoder, state));
}

/* Section 3.1.1.1. */
static int start_frame(struct decoder *decoder, struct zstd *state)
{
    enum {
        HAS_CHECKSUM = 0x04,
        RESERVED = 0x08,
        SINGLE_SEGMENT = 0x20
    };
    struct reader *in = &decoder->in;
    uint32_t magic = read_u32(in);
    if (decoder_skip_frame(decoder, magic))
        return 0;

    unsigned flags = read_u8(in);
    bool single = flags & SINGLE_SEGMENT;
    unsigned window = single ? 0 : read_u8(in);
    uint64_t dictionary = read_unsigned(in, 1U << (flags & 3) >> 1);
    size_t width = flags >> 6 ? 1U << (flags >> 6) : single;
    state->frame_size = width ? read_unsigned(in, width) + (width == 2 ? 256 : 0) : UINT64_MAX;
    if (magic != FRAME_MAGIC || (flags & RESERVED) || in->overrun)
        return UNSPOOL_ERROR_BAD_DATA;

    state->in_frame = true;
    state->has_checksum = flags & HAS_CHECKSUM;
    state->has_huffman = false;
    state->hash = xxh64_start();
    state->frame_start = decoder_output_position(decoder);
    decoder->window = min_u64(state->frame_size,
                              single ? UINT64_MAX : (UINT64_C(8) + window % 8) << (7 + window / 8));
    memcpy(state->recent, (size_t[]){1, 4, 8}, sizeof state->recent);
    for (size_t field = 0; field < FIELDS; field++)
        state->tables[field].defined = false;
    return dictionary ? UNSPOOL_ERROR_UNSUPPORTED : 0;
}

static int zstd_step(struct decoder *decoder, size_t wanted)
{
    (void)wanted;
    struct zstd *state = decoder->state;
    if (!state->in_frame)
        return start_frame(decoder, state);
    return decode_next_block(decoder, state) ? 0 : UNSPOOL_ERROR_BAD_DATA;
}

/* This is exact within a frame, so that a block is decoded as soon as all of it has come. */
static size_t zstd_step_input(const struct decoder *decoder)
{
    const struct zstd *state = decoder->state;
    if (!state->in_frame)
        return LONGEST_FRAME_HEADER;
    struct reader ahead = decoder->in;
    size_t header = (size_t)read_unsigned(&ahead, BLOCK_HEADER_SIZE);
    size_t size = (header >> 1 & 3) == KIND_RUN ? 1 : min_size(header >> 3, MAX_BLOCK_SIZE);
    return BLOCK_HEADER_SIZE + size + (header & 1 && state->has_checksum ? sizeof(uint32_t) : 0);
}

static void zstd_start(struct decoder *decoder)
{
    struct zstd *state = decoder->state;
    state->in_frame = false;
}

const struct compression_format zstd_format = {
    .state_size = sizeof(struct zstd),
    .best_ratio = MAX_BLOCK_SIZE / 4, /* A block that is one run. */
    .start = zstd_start,
    .step = zstd_step,
    .step_output = MAX_BLOCK_SIZE,
    .step_input = zstd_step_input,
};
