/* The reads that are too long to inline. */
#include "base/reader.h"

#include "base/text.h"

uint64_t read_unsigned_shared(struct reader *in, size_t size)
{
    return read_unsigned_inline(in, size);
}

uint64_t read_leb(struct reader *in, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = read_u8(in);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    if (is_signed && shift < 64 && (byte & 0x40))
        value |= UINT64_MAX << shift;
    return in->overrun ? 0 : value;
}

uint64_t read_digits(struct reader *in, unsigned base)
{
    uint64_t value = 0;
    for (unsigned digit;
         in->at < in->end && (digit = (unsigned)hex_digit_value((char)*in->at)) < base; in->at++)
        value = value * base + digit;
    return value;
}

const char *read_string(struct reader *in)
{
    const uint8_t *start = in->at;
    const uint8_t *end = start < in->end ? memchr(start, 0, reader_left(in)) : NULL;
    if (!end) {
        reader_fail(in);
        return "";
    }
    in->at = end + 1;
    return (const char *)start;
}

uint64_t read_initial_length(struct reader *in, uint8_t *offset_size)
{
    uint32_t length = read_u32(in);
    *offset_size = length == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
    return length == UINT32_MAX ? read_u64(in) : length;
}
