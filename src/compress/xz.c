/* Decodes the .xz container, by the sections of "The .xz File Format" 1.1. */
#include "base/hash.h"
#include "base/number.h"
#include "base/reader.h"
#include "compress/checksum.h"
#include "compress/formats.h"
#include "compress/lzma2.h"
#include "unspool/base.h"

enum xz_phase {
    XZ_BETWEEN_STREAMS,
    XZ_BETWEEN_BLOCKS,
    XZ_IN_BLOCK
};

/* Blocks added up, as they were decoded or as an index lists them. */
struct block_totals {
    uint64_t packed;
    uint64_t decoded;
    uint64_t digest; /* Of each block's sizes in turn. */
};

struct xz {
    enum xz_phase phase;
    unsigned check;
    struct block_totals totals; /* Of this stream. */
    uint64_t crc;               /* Of this block so far. */
    uint64_t block_start;       /* In the output. */
    uint64_t header_start;      /* In the input, as is the next. */
    uint64_t data_start;
    uint64_t stated_packed_size; /* Each is from the block's header, or UNSTATED. */
    uint64_t stated_size;
    struct lzma2 lzma;
};

#define STREAM_MAGIC UINT64_C(0x005a587a37fd)
#define UNSTATED UINT64_MAX
enum {
    LONGEST_NUMBER = 9,
    STREAM_MAGIC_SIZE = 6,
    FOOTER_MAGIC = 0x5a59,
    HEADER_SIZE = 12,
    FOOTER_SIZE = 12,
    ALIGNMENT = 4,
    CHECK_CRC32 = 1,
    CHECK_CRC64 = 4,
    FILTER_LZMA2 = 0x21,
    LARGEST_DICTIONARY_CODE = 40,
    /* A chunk is far smaller. This holds the index of over 100,000 blocks. */
    LARGEST_INDEX = 1 << 20
};

/* Section 1.2: LEB128 in its shortest form, of up to 63 bits. */
static uint64_t read_number(struct reader *in)
{
    size_t before = reader_left(in);
    uint64_t number = read_uleb(in);
    size_t length = before - reader_left(in);
    if (length > LONGEST_NUMBER || (length > 1 && in->at[-1] == 0))
        reader_fail(in);
    return number;
}

static bool totals_add(struct block_totals *totals, uint64_t unpadded, uint64_t decoded)
{
    totals->digest = hash_word(hash_word(totals->digest, unpadded), decoded);
    return !__builtin_add_overflow(totals->packed, align_up(unpadded, ALIGNMENT),
                                   &totals->packed) &&
           !__builtin_add_overflow(totals->decoded, decoded, &totals->decoded);
}

/* A stream drops input in multiples of the alignment. */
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
static bool finish_block(struct decoder *decoder, struct xz *xz)
{
    uint64_t size = decoder_output_position(decoder) - xz->block_start;
    xz->phase = XZ_BETWEEN_BLOCKS;
    uint64_t data_end = decoder_input_position(decoder);
    if ((xz->stated_packed_size != UNSTATED &&
         xz->stated_packed_size != data_end - xz->data_start) ||
        (xz->stated_size != UNSTATED && xz->stated_size != size) || !skip_padding(&decoder->in))
        return false;
    struct reader check = read_block(&decoder->in, xz->check ? 4U << (xz->check - 1) / 3 : 0);
    return !check.overrun &&
           totals_add(&xz->totals, data_end - xz->header_start + reader_left(&check), size) &&
           ((xz->check != CHECK_CRC32 && xz->check != CHECK_CRC64) ||
            read_unsigned(&check, reader_left(&check)) == xz->crc);
}

static bool continue_block(struct decoder *decoder, struct xz *xz, size_t wanted)
{
    size_t start = decoder->produced;
    if (!lzma2_step(decoder, &xz->lzma, wanted))
        return false;
    if (xz->check == CHECK_CRC32)
        xz->crc =
            crc32_update((uint32_t)xz->crc, decoder->output + start, decoder->produced - start);
    else if (xz->check == CHECK_CRC64)
        xz->crc = crc64_update(xz->crc, decoder->output + start, decoder->produced - start);
    return xz->lzma.phase != LZMA2_ENDED || finish_block(decoder, xz);
}

/* Section 3.1. */
static int start_block(struct decoder *decoder, struct xz *xz)
{
    enum {
        HAS_PACKED_SIZE = 0x40,
        HAS_SIZE = 0x80
    };
    xz->header_start = decoder_input_position(decoder);
    struct reader header = read_block(&decoder->in, (uint64_t)*decoder->in.at * ALIGNMENT);
    if (header.overrun || !read_crc(&decoder->in, header.start))
        return UNSPOOL_ERROR_BAD_DATA;
    read_u8(&header);
    unsigned flags = read_u8(&header);
    xz->stated_packed_size = flags & HAS_PACKED_SIZE ? read_number(&header) : UNSTATED;
    xz->stated_size = flags & HAS_SIZE ? read_number(&header) : UNSTATED;
    if (flags % HAS_PACKED_SIZE != 0 || read_number(&header) != FILTER_LZMA2)
        return UNSPOOL_ERROR_UNSUPPORTED;
    unsigned dictionary = read_number(&header) == 1 ? read_u8(&header) : UINT8_MAX;
    if (dictionary > LARGEST_DICTIONARY_CODE || header.overrun)
        return UNSPOOL_ERROR_BAD_DATA;
    while (reader_left(&header) > 0)
        if (read_u8(&header) != 0) /* A field of some later version. */
            return UNSPOOL_ERROR_UNSUPPORTED;
    xz->data_start = decoder_input_position(decoder);
    xz->block_start = decoder_output_position(decoder);
    xz->crc = 0;
    decoder->window =
        min_u64(xz->stated_size, (UINT64_C(2) + dictionary % 2) << (11 + dictionary / 2));
    lzma2_start(&xz->lzma);
    xz->phase = XZ_IN_BLOCK;
    return 0;
}

/* Reads an index (section 4) and the footer after it (section 2.1.2). Adds up the blocks, and gives
 * the stream's flags. */
static bool read_index(struct reader *in, struct block_totals *totals, unsigned *flags)
{
    const uint8_t *start = in->at;
    if (read_u8(in) != 0)
        return false;
    for (uint64_t count = read_number(in); count > 0 && !in->overrun; count--) {
        uint64_t unpadded = read_number(in);
        if (!totals_add(totals, unpadded, read_number(in)) || unpadded == 0)
            return false;
    }
    if (!skip_padding(in) || !read_crc(in, start))
        return false;
    size_t index_size = (size_t)(in->at - start);
    uint32_t crc = read_u32(in);
    const uint8_t *fields = in->at;
    uint64_t stated_size = ((uint64_t)read_u32(in) + 1) * ALIGNMENT;
    *flags = (uint16_t)read_big_endian(in, sizeof(uint16_t));
    return read_u16(in) == FOOTER_MAGIC && crc == crc32_update(0, fields, 6) &&
           stated_size == index_size;
}

static bool finish_stream(struct decoder *decoder, struct xz *xz)
{
    struct block_totals listed = {0};
    unsigned flags;
    xz->phase = XZ_BETWEEN_STREAMS;
    decoder->can_end = true;
    return read_index(&decoder->in, &listed, &flags) && flags == xz->check &&
           memcmp(&listed, &xz->totals, sizeof listed) == 0;
}

/* Sections 2.1.1 and 2.2. */
static bool start_stream(struct decoder *decoder, struct xz *xz)
{
    struct reader ahead = decoder->in;
    if (read_u32(&ahead) == 0 && decoder_input_position(decoder) > 0) {
        decoder->can_end = true;
        decoder->in = ahead;
        return !ahead.overrun;
    }
    if (read_unsigned(&decoder->in, STREAM_MAGIC_SIZE) != STREAM_MAGIC)
        return false;
    const uint8_t *flags = decoder->in.at;
    xz->check = (uint16_t)read_big_endian(&decoder->in, sizeof(uint16_t));
    xz->totals = (struct block_totals){0};
    xz->phase = XZ_BETWEEN_BLOCKS;
    return xz->check < 16 && read_crc(&decoder->in, flags);
}

static int xz_step(struct decoder *decoder, size_t wanted)
{
    struct xz *xz = decoder->state;
    bool good = false;
    switch (xz->phase) {
    case XZ_BETWEEN_STREAMS:
        good = start_stream(decoder, xz);
        break;
    case XZ_BETWEEN_BLOCKS:
        if (reader_left(&decoder->in) > 0 && *decoder->in.at != 0)
            return start_block(decoder, xz);
        good = finish_stream(decoder, xz);
        break;
    case XZ_IN_BLOCK:
        good = continue_block(decoder, xz, wanted);
        break;
    }
    return good ? 0 : UNSPOOL_ERROR_BAD_DATA;
}

static size_t xz_step_input(const struct decoder *decoder)
{
    (void)decoder;
    return LARGEST_INDEX;
}

static void xz_start(struct decoder *decoder)
{
    struct xz *xz = decoder->state;
    xz->phase = XZ_BETWEEN_STREAMS;
}

/* Works backwards: each footer locates its index, and each index the start of its stream. */
int xz_output_size(const uint8_t *input, size_t input_size, uint64_t *size)
{
    struct block_totals totals = {0};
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
        struct reader in = reader_over(input + end, (size_t)trailer, ORDER_LITTLE);
        totals.packed = HEADER_SIZE;
        unsigned flags;
        if (!read_index(&in, &totals, &flags) || totals.packed > end)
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
    .step = xz_step,
    .step_output = LZMA2_LARGEST_CHUNK,
    .step_input = xz_step_input,
};
