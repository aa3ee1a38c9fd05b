/* Decodes LZMA2 chunks, and the LZMA symbols inside them. */
#include "compress/lzma2.h"

#include "base/number.h"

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
static ALWAYS_INLINE uint8_t decode_literal(struct lzma2 *lzma, struct range_decoder *coder,
                                            const uint8_t *out, size_t position)
{
    size_t previous = position > 0 ? out[-1] : 0;
    size_t context = (position & lzma->literal_position_mask) << lzma->literal_context_bits |
                     previous >> (8 - lzma->literal_context_bits);
    probability *tree = lzma->model.literal[context];
    unsigned state = lzma->state;
    lzma->state = state < 4 ? 0 : state - (state < 10 ? 3 : 6);
    if (state < LITERAL_STATES)
        return (uint8_t)range_tree(coder, tree, 8);

    unsigned expected = *(out - lzma->recent[0] - 1);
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
static ALWAYS_INLINE size_t decode_match(struct lzma2 *lzma, struct range_decoder *coder,
                                         size_t position_state)
{
    struct lzma_model *model = &lzma->model;
    unsigned state = lzma->state;
    bool after_literal = state < LITERAL_STATES;
    if (!range_bit(coder, &model->is_repeat[state])) {
        size_t length = decode_length(coder, &model->match_length, position_state);
        recent_promote(lzma->recent, 3, decode_distance(coder, model, length));
        lzma->state = after_literal ? 7 : 10;
        return length;
    }
    unsigned age = 0;
    while (age < 3 && range_bit(coder, &model->is_older[age][state]))
        age++;
    if (age == 0 && !range_bit(coder, &model->is_long_repeat[state][position_state])) {
        lzma->state = after_literal ? 9 : 11;
        return 1;
    }
    recent_promote(lzma->recent, age, lzma->recent[age]);
    lzma->state = after_literal ? 8 : 11;
    return decode_length(coder, &model->repeat_length, position_state);
}

static bool decode_symbols(struct decoder *decoder, struct lzma2 *lzma, size_t wanted)
{
    struct range_decoder coder = lzma->range;
    /* The low bits of a position are context, so dropping output must not change them. */
    const uint8_t *dictionary = decoder_output_at(decoder, lzma->dictionary_start);
    if (lzma->dictionary_start < decoder->output_dropped)
        dictionary += (lzma->dictionary_start - decoder->output_dropped) % POSITION_STATES;
    const uint8_t *end = decoder->output + lzma->chunk_end;
    const uint8_t *stop = decoder->output + min_size(wanted, lzma->chunk_end);
    uint8_t *out = decoder->output + decoder->produced;
    /* A literal after a match reads at that match's distance. */
    if (lzma->state >= LITERAL_STATES && lzma->recent[0] >= (size_t)(out - dictionary))
        return false;
    while (out < stop && !coder.in.overrun) {
        size_t position = (size_t)(out - dictionary);
        size_t position_state = position & lzma->position_mask;
        if (!range_bit(&coder, &lzma->model.is_match[lzma->state][position_state])) {
            *out = decode_literal(lzma, &coder, out, position);
            out++;
            continue;
        }
        size_t length = decode_match(lzma, &coder, position_state);
        if (lzma->recent[0] >= position || length > (size_t)(end - out))
            return false;
        match_copy(out, (size_t)lzma->recent[0] + 1, length, end);
        out += length;
    }
    if (coder.in.overrun)
        return false;
    lzma->range = coder;
    decoder->produced = (size_t)(out - decoder->output);
    if (out < end)
        return true;
    lzma->phase = LZMA2_BETWEEN_CHUNKS;
    return coder.code == 0 && reader_left(&coder.in) == 0;
}

static bool read_properties(struct lzma2 *lzma, struct reader *in)
{
    unsigned packed = read_u8(in);
    unsigned context_bits = packed % 9;
    unsigned literal_position_bits = packed / 9 % 5;
    unsigned position_bits = packed / 45;
    lzma->literal_context_bits = context_bits;
    lzma->literal_position_mask = (1U << literal_position_bits) - 1;
    lzma->position_mask = (1U << position_bits) - 1;
    lzma->needs_properties = false;
    return context_bits + literal_position_bits <= MAX_CONTEXT_BITS &&
           position_bits <= MAX_CONTEXT_BITS;
}

static void reset_model(struct lzma2 *lzma)
{
    lzma->state = 0;
    memset(lzma->recent, 0, sizeof lzma->recent);
    for (size_t i = 0; i < sizeof lzma->probabilities / sizeof(probability); i++)
        lzma->probabilities[i] = 1 << (PROBABILITY_BITS - 1);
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
    return (size_t)read_big_endian(in, sizeof(uint16_t)) + 1;
}

static bool start_lzma_chunk(struct lzma2 *lzma, struct reader *in, unsigned control)
{
    size_t packed_size = read_chunk_size(in);
    if (control >= CHUNK_NEW_PROPERTIES ? !read_properties(lzma, in) : lzma->needs_properties)
        return false;
    if (control >= CHUNK_NEW_MODEL)
        reset_model(lzma);
    struct reader packed = read_block(in, packed_size);
    uint8_t zero = read_u8(&packed);
    uint32_t code = (uint32_t)read_big_endian(&packed, sizeof code);
    lzma->range = (struct range_decoder){packed, UINT32_MAX, code};
    lzma->phase = LZMA2_IN_CHUNK;
    return zero == 0 && !packed.overrun;
}

static bool start_chunk(struct decoder *decoder, struct lzma2 *lzma, struct reader *in,
                        unsigned control)
{
    if (control == CHUNK_STORED_NEW_DICTIONARY || control >= CHUNK_NEW_DICTIONARY) {
        lzma->dictionary_start = decoder_output_position(decoder);
        lzma->needs_dictionary = false;
        lzma->needs_properties = true;
    }
    size_t size = (control >= CHUNK_LZMA ? (control & 0x1f) << 16 : 0) + read_chunk_size(in);
    if (lzma->needs_dictionary || size > decoder->output_size - decoder->produced)
        return false;
    lzma->chunk_end = decoder->produced + size;
    if (control >= CHUNK_LZMA)
        return start_lzma_chunk(lzma, in, control);
    const uint8_t *bytes = read_bytes(in, size);
    if (control > CHUNK_STORED || !bytes)
        return false;
    memcpy(decoder->output + decoder->produced, bytes, size);
    decoder->produced += size;
    return true;
}

void lzma2_start(struct lzma2 *lzma)
{
    lzma->phase = LZMA2_BETWEEN_CHUNKS;
    lzma->needs_dictionary = true;
}

bool lzma2_step(struct decoder *decoder, struct lzma2 *lzma, size_t wanted)
{
    if (lzma->phase != LZMA2_IN_CHUNK) {
        unsigned control = read_u8(&decoder->in);
        if (control == CHUNK_END) {
            lzma->phase = LZMA2_ENDED;
            return !decoder->in.overrun;
        }
        if (!start_chunk(decoder, lzma, &decoder->in, control))
            return false;
    }
    return lzma->phase != LZMA2_IN_CHUNK || decode_symbols(decoder, lzma, wanted);
}
