/* Decodes deflate blocks (RFC 1951). */
#include "compress/inflate.h"

enum {
    MAX_CODE_BITS = 15,
    END_OF_BLOCK = 256,
    PRECODE_SYMBOLS = 19,
    /* The bits that index each first-level table. */
    LITLEN_BITS = 11,
    DISTANCE_BITS = 8,
    PRECODE_BITS = 7,
    /* What a turn of the fast loop may read (two refills) and write (two literals and a match). */
    FAST_INPUT_MARGIN = 3 * sizeof(uint64_t),
    FAST_OUTPUT_MARGIN = 2 + MAX_MATCH + COPY_SLACK
};

/* A table entry holds, from the low end: the bits to consume, extra bits included (8); the length
 * of the code alone (4); flags (4); and the literal, or the base of a length or distance (16). In a
 * link, the second field is the width of the second-level table and the last is its index. */
enum {
    ENTRY_CODE_SHIFT = 8,
    ENTRY_VALUE_SHIFT = 16,
    ENTRY_LITERAL = 1 << 12,
    ENTRY_LINK = 1 << 13,
    ENTRY_STOP = 1 << 14,
    ENTRY_EXTRA = 1 << 15, /* The value is not final: extra bits follow the code. */
    ENTRY_END = ENTRY_STOP,
    ENTRY_INVALID = ENTRY_STOP | 1 << ENTRY_VALUE_SHIFT
};

/* Leaves at least 56 bits counted and all 64 valid. Eight bytes must remain. */
static ALWAYS_INLINE void refill_fast(struct bit_reader *in)
{
    in->bits |= load_word(in->next) << in->count;
    in->next += (in->count ^ 63) / 8;
    in->count |= 56;
}

static void refill(struct bit_reader *in)
{
    for (; in->count < 56; in->count += 8) {
        if (in->next < in->end)
            in->bits |= (uint64_t)*in->next++ << in->count;
        else
            in->padding += 8;
    }
}

static ALWAYS_INLINE uint32_t peek(const struct bit_reader *in, unsigned count)
{
    return (uint32_t)in->bits & ((UINT32_C(1) << count) - 1);
}

static ALWAYS_INLINE void consume(struct bit_reader *in, uint32_t entry)
{
    in->bits >>= entry & 63;
    in->count -= (uint8_t)entry;
}

static uint32_t take(struct bit_reader *in, unsigned count)
{
    if (in->count < count)
        refill(in);
    uint32_t value = peek(in, count);
    consume(in, count);
    return value;
}

/* Consumes an entry's code and extra bits, and returns the length or distance that they make. */
static ALWAYS_INLINE size_t take_value(struct bit_reader *in, uint32_t entry)
{
    uint32_t extra = peek(in, entry & 31) >> (entry >> ENTRY_CODE_SHIFT & 15);
    consume(in, entry);
    return (entry >> ENTRY_VALUE_SHIFT) + extra;
}

static ALWAYS_INLINE uint32_t follow_link(struct bit_reader *in, const uint32_t *table,
                                          uint32_t entry)
{
    if (!(entry & ENTRY_LINK))
        return entry;
    consume(in, entry);
    return table[(entry >> ENTRY_VALUE_SHIFT) + peek(in, entry >> ENTRY_CODE_SHIFT & 15)];
}

/* Drops the bits up to a byte boundary, and gives the whole bytes back to the input. */
static struct reader leave_bits(const struct bit_reader *in)
{
    const uint8_t *next = in->next - (in->count - in->padding) / 8;
    return reader_over(next, (size_t)(in->end - next), ORDER_LITTLE);
}

/* The meanings of symbols, as entries that lack only their code lengths (section 3.2.5). */
typedef uint32_t symbol_meaning(uint32_t symbol);

static uint32_t precode_meaning(uint32_t symbol)
{
    return symbol << ENTRY_VALUE_SHIFT;
}

static uint32_t litlen_meaning(uint32_t symbol)
{
    if (symbol < END_OF_BLOCK)
        return symbol << ENTRY_VALUE_SHIFT | ENTRY_LITERAL;
    if (symbol == END_OF_BLOCK)
        return ENTRY_END;
    uint32_t index = symbol - END_OF_BLOCK - 1;
    if (index < 8)
        return (index + 3) << ENTRY_VALUE_SHIFT;
    if (index >= 28)
        return index == 28 ? MAX_MATCH << ENTRY_VALUE_SHIFT : ENTRY_INVALID;
    uint32_t extra = index / 4 - 1;
    return (((4 + index % 4) << extra) + 3) << ENTRY_VALUE_SHIFT | ENTRY_EXTRA | extra;
}

static uint32_t distance_meaning(uint32_t symbol)
{
    if (symbol < 4)
        return (symbol + 1) << ENTRY_VALUE_SHIFT;
    if (symbol >= 30)
        return ENTRY_INVALID;
    uint32_t extra = symbol / 2 - 1;
    return (((2 + symbol % 2) << extra) + 1) << ENTRY_VALUE_SHIFT | extra;
}

/* Stores a symbol at every index of a table of `width` bits that starts with its code. */
static void table_fill(uint32_t *table, unsigned width, uint32_t code, unsigned length,
                       uint32_t meaning)
{
    unsigned extra = (uint8_t)meaning;
    uint32_t variants = 1;
    /* Where a length's extra bits fit in the index too, each of their values gets an entry. */
    if ((meaning & ENTRY_EXTRA) && length + extra <= width) {
        meaning -= ENTRY_EXTRA + extra;
        variants <<= extra;
    } else {
        extra = 0;
    }
    unsigned whole = length + extra;
    uint32_t entry = meaning + whole + (whole << ENTRY_CODE_SHIFT);
    for (uint32_t variant = 0; variant < variants; variant++) {
        for (uint32_t i = code | variant << length; i < 1U << width; i += 1U << whole)
            table[i] = entry + (variant << ENTRY_VALUE_SHIFT);
    }
}

/* Codes arrive most significant bit first, so an index is a code reversed. This adds 1 to one. */
static uint32_t reversed_successor(uint32_t code, unsigned length)
{
    uint32_t zeros = ~code & ((1U << length) - 1);
    if (zeros == 0)
        return 0;
    uint32_t bit = 1U << top_bit(zeros);
    return (code & (bit - 1)) | bit;
}

/* Orders the symbols as their codes are ordered. Returns the part of the code space left over. */
static int32_t symbols_sort(const uint8_t *lengths, unsigned symbols, uint16_t *counts,
                            uint16_t *sorted)
{
    uint16_t starts[MAX_CODE_BITS + 2] = {0};
    int32_t left = 1;
    for (unsigned symbol = 0; symbol < symbols; symbol++)
        counts[lengths[symbol]]++;
    for (unsigned length = 1; length <= MAX_CODE_BITS; length++) {
        left = 2 * left - counts[length];
        starts[length + 1] = (uint16_t)(starts[length] + counts[length]);
    }
    for (unsigned symbol = 0; symbol < symbols; symbol++) {
        if (lengths[symbol] != 0)
            sorted[starts[lengths[symbol]]++] = (uint16_t)symbol;
    }
    return left;
}

/* Returns the width of the smallest second-level table that the next codes fill. */
static unsigned second_level_width(const uint16_t *counts, unsigned length, unsigned root)
{
    for (uint32_t used = counts[length]; used < 1U << (length - root) && length < MAX_CODE_BITS;)
        used = 2 * used + counts[++length];
    return length - root;
}

static bool table_build(uint32_t *table, unsigned root, const uint8_t *lengths, unsigned symbols,
                        symbol_meaning *meaning, uint16_t *sorted)
{
    uint16_t counts[MAX_CODE_BITS + 1] = {0};
    if (symbols_sort(lengths, symbols, counts, sorted) != 0) {
        /* The only incomplete codes allowed are the empty one and a single bit. */
        if (counts[1] > 1 || counts[0] + counts[1] != (int)symbols)
            return false;
        table_fill(table, root, 0, 0, ENTRY_INVALID);
    }

    uint32_t code = 0;
    uint32_t prefix = UINT32_MAX;
    uint32_t second = 0;
    unsigned width = root;
    for (unsigned length = 1; length <= MAX_CODE_BITS; length++) {
        for (; counts[length] > 0; counts[length]--) {
            if (length > root && (code & ((1U << root) - 1)) != prefix) {
                prefix = code & ((1U << root) - 1);
                second += 1U << width;
                width = second_level_width(counts, length, root);
                table[prefix] =
                    second << ENTRY_VALUE_SHIFT | ENTRY_LINK | width << ENTRY_CODE_SHIFT | root;
            }
            unsigned skipped = length > root ? root : 0;
            table_fill(table + second, width, code >> skipped, length - skipped,
                       meaning(*sorted++));
            code = reversed_successor(code, length);
        }
    }
    return true;
}

static bool tables_build(struct inflate *state, unsigned litlens, unsigned distances)
{
    return table_build(state->litlen, LITLEN_BITS, state->lengths, litlens, litlen_meaning,
                       state->sorted) &&
           table_build(state->distance, DISTANCE_BITS, state->lengths + litlens, distances,
                       distance_meaning, state->sorted);
}

/* Section 3.2.6. */
static bool use_fixed_tables(struct inflate *state)
{
    if (state->tables_are_fixed)
        return true;
    state->tables_are_fixed = true;
    memset(state->lengths, 8, LITLEN_SYMBOLS);
    memset(state->lengths + 144, 9, 256 - 144);
    memset(state->lengths + 256, 7, 280 - 256);
    memset(state->lengths + LITLEN_SYMBOLS, 5, DISTANCE_SYMBOLS);
    return tables_build(state, LITLEN_SYMBOLS, DISTANCE_SYMBOLS);
}

static bool read_code_lengths(struct bit_reader *in, const uint32_t *precode, uint8_t *lengths,
                              size_t count)
{
    for (size_t i = 0; i < count;) {
        refill(in);
        uint32_t entry = precode[peek(in, PRECODE_BITS)];
        size_t symbol = take_value(in, entry);
        if ((entry & ENTRY_STOP) || (symbol == 16 && i == 0))
            return false;
        if (symbol < 16) {
            lengths[i++] = (uint8_t)symbol;
            continue;
        }
        size_t run = symbol == 18 ? 11 + take(in, 7) : 3 + take(in, symbol == 16 ? 2 : 3);
        if (run > count - i)
            return false;
        memset(lengths + i, symbol == 16 ? lengths[i - 1] : 0, run);
        i += run;
    }
    return true;
}

/* Section 3.2.7. */
static bool read_dynamic_tables(struct inflate *state)
{
    static const uint8_t order[PRECODE_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                   11, 4,  12, 3, 13, 2, 14, 1, 15};
    unsigned litlens = 257 + take(&state->in, 5);
    unsigned distances = 1 + take(&state->in, 5);
    unsigned stated = 4 + take(&state->in, 4);
    for (unsigned i = 0; i < PRECODE_SYMBOLS; i++)
        state->lengths[order[i]] = i < stated ? (uint8_t)take(&state->in, 3) : 0;

    /* The precode is done with before the distances need their table. */
    uint32_t *precode = state->distance;
    state->tables_are_fixed = false;
    return table_build(precode, PRECODE_BITS, state->lengths, PRECODE_SYMBOLS, precode_meaning,
                       state->sorted) &&
           read_code_lengths(&state->in, precode, state->lengths, litlens + distances) &&
           tables_build(state, litlens, distances);
}

static bool copy_stored_block(struct decoder *decoder, struct inflate *state)
{
    struct reader in = leave_bits(&state->in);
    uint16_t size = read_u16(&in);
    uint16_t complement = read_u16(&in);
    const uint8_t *bytes = read_bytes(&in, size);
    if (in.overrun || (size ^ complement) != UINT16_MAX ||
        size > decoder->output_size - decoder->produced)
        return false;
    memcpy(decoder->output + decoder->produced, bytes, size);
    decoder->produced += size;
    state->in = (struct bit_reader){.next = bytes + size, .end = state->in.end};
    return true;
}

static bool start_block(struct decoder *decoder, struct inflate *state)
{
    state->last_block = take(&state->in, 1);
    uint32_t type = take(&state->in, 2);
    if (state->in.padding > state->in.count)
        return false;
    if (type == 0)
        return copy_stored_block(decoder, state);
    state->phase = INFLATE_IN_BLOCK;
    return type == 1 ? use_fixed_tables(state) : type == 2 && read_dynamic_tables(state);
}

/* Emits the literal in `entry`, and returns the entry after it. */
static ALWAYS_INLINE uint32_t emit_literal(struct bit_reader *in, const uint32_t *litlen,
                                           uint32_t entry, uint8_t **out)
{
    consume(in, entry);
    *(*out)++ = (uint8_t)(entry >> ENTRY_VALUE_SHIFT);
    return litlen[peek(in, LITLEN_BITS)];
}

/* The loop that does nearly all the work. Far from both ends it needs no check but that of the
 * distance. It looks each entry up before it refills and copies, so that those overlap with the
 * load. A match takes at most 48 of the 64 valid bits, which leaves enough for that.
 *
 * It stops before the end of the block, and returns false for a bad distance. */
static NOINLINE bool decode_fast(struct decoder *decoder, struct inflate *state,
                                 const uint8_t *out_limit)
{
    struct bit_reader in = state->in;
    const uint8_t *in_limit = in.end - FAST_INPUT_MARGIN;
    const uint8_t *out_start = decoder->output;
    uint8_t *out = decoder->output + decoder->produced;

    refill_fast(&in);
    uint32_t entry = state->litlen[peek(&in, LITLEN_BITS)];
    for (; out < out_limit && in.next < in_limit; refill_fast(&in)) {
        if (entry & ENTRY_LITERAL) {
            entry = emit_literal(&in, state->litlen, entry, &out);
            if (entry & ENTRY_LITERAL) {
                entry = emit_literal(&in, state->litlen, entry, &out);
                if (entry & ENTRY_LITERAL) {
                    entry = emit_literal(&in, state->litlen, entry, &out);
                    continue;
                }
            }
            refill_fast(&in);
        }
        size_t length = entry >> ENTRY_VALUE_SHIFT;
        if (UNLIKELY(entry & (ENTRY_LINK | ENTRY_STOP | ENTRY_EXTRA))) {
            struct bit_reader before = in;
            entry = follow_link(&in, state->litlen, entry);
            if (entry & ENTRY_STOP) {
                in = before;
                break;
            }
            if (entry & ENTRY_LITERAL) {
                entry = emit_literal(&in, state->litlen, entry, &out);
                continue;
            }
            length = take_value(&in, entry);
        } else {
            consume(&in, entry);
        }

        entry = state->distance[peek(&in, DISTANCE_BITS)];
        if (UNLIKELY(entry & (ENTRY_LINK | ENTRY_STOP))) {
            entry = follow_link(&in, state->distance, entry);
            if (entry & ENTRY_STOP)
                return false;
        }
        size_t distance = take_value(&in, entry);
        entry = state->litlen[peek(&in, LITLEN_BITS)];
        if (UNLIKELY(distance > (size_t)(out - out_start)))
            return false;
        match_copy_with_slack(out, distance, length);
        out += length;
    }
    state->in = in;
    decoder->produced = (size_t)(out - out_start);
    return true;
}

/* Decodes one symbol with every check. */
static bool decode_carefully(struct decoder *decoder, struct inflate *state)
{
    struct bit_reader *in = &state->in;
    size_t room = decoder->output_size - decoder->produced;
    uint8_t *out = decoder->output + decoder->produced;

    refill(in);
    uint32_t entry = follow_link(in, state->litlen, state->litlen[peek(in, LITLEN_BITS)]);
    size_t value = take_value(in, entry);
    if (in->padding > in->count)
        return false;
    if (entry & ENTRY_STOP) {
        state->phase = INFLATE_BETWEEN_BLOCKS;
        return (entry & ENTRY_INVALID) == ENTRY_END;
    }
    if (entry & ENTRY_LITERAL) {
        if (room == 0)
            return false;
        *out = (uint8_t)value;
        decoder->produced++;
        return true;
    }

    entry = follow_link(in, state->distance, state->distance[peek(in, DISTANCE_BITS)]);
    size_t distance = take_value(in, entry);
    if ((entry & ENTRY_STOP) || in->padding > in->count || distance > decoder->produced ||
        value > room)
        return false;
    match_copy(out, distance, value, out + room);
    decoder->produced += value;
    return true;
}

static bool decode_some(struct decoder *decoder, struct inflate *state, size_t wanted)
{
    if (decoder->output_size - decoder->produced > FAST_OUTPUT_MARGIN &&
        (size_t)(state->in.end - state->in.next) > FAST_INPUT_MARGIN) {
        size_t limit = decoder->output_size - FAST_OUTPUT_MARGIN;
        if (!decode_fast(decoder, state, decoder->output + (wanted < limit ? wanted : limit)))
            return false;
    }
    return decoder->produced >= wanted || decode_carefully(decoder, state);
}

void inflate_start(struct inflate *state)
{
    state->in = (struct bit_reader){0};
    state->phase = INFLATE_BETWEEN_BLOCKS;
    state->last_block = false;
    state->tables_are_fixed = false;
}

bool inflate_step(struct decoder *decoder, struct inflate *state, size_t wanted)
{
    struct bit_reader *in = &state->in;
    in->next = decoder->in.at;
    in->end = decoder->in.end;
    bool in_block = state->phase == INFLATE_IN_BLOCK;
    if (!(in_block ? decode_some(decoder, state, wanted) : start_block(decoder, state)) ||
        in->padding > in->count)
        return false;
    if (state->phase == INFLATE_BETWEEN_BLOCKS && state->last_block)
        state->phase = INFLATE_ENDED;

    /* Only the bits of a byte that is partly used are kept, since the input may move. */
    decoder->in.at = leave_bits(in).at;
    unsigned count = (in->count - in->padding) % 8;
    *in = (struct bit_reader){.bits = peek(in, count), .count = count};
    return true;
}
