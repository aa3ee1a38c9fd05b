/* Decodes the .xz container, by the sections of "The .xz File Format" 1.1. */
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

struct xz {
    struct reader in;
    enum xz_phase phase;
    unsigned check;
    size_t block_start; /* In the output. */
    struct lzma2 lzma;
};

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
    lzma2_start(&xz->lzma);
    xz->phase = XZ_IN_BLOCK;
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
    case XZ_IN_BLOCK:
        good = lzma2_step(decoder, &xz->lzma, &xz->in, wanted) &&
               (xz->lzma.phase != LZMA2_ENDED || finish_block(decoder, xz));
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
