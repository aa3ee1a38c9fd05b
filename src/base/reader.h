/* The bounded reader that every parser uses. It knows the byte order of what it reads.
 *
 * A read past the end gives 0, moves to the end and sets `overrun`, which stays set. So a parser
 * reads a whole record and checks once. */
#ifndef UNSPOOL_BASE_READER_H
#define UNSPOOL_BASE_READER_H

#include "base/byte_order.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
    const uint8_t *start;
    const uint8_t *at;
    const uint8_t *end;
    bool overrun;
    enum byte_order order;
};

/* Makes a reader. NULL, as a failed look-up gives, makes one that has already overrun. */
static inline struct reader reader_over(const void *bytes, size_t size, enum byte_order order)
{
    const uint8_t *start = bytes;
    return (struct reader){start, start, start ? start + size : start, start == NULL, order};
}

static inline struct reader reader_failed(void)
{
    return (struct reader){.overrun = true};
}

static inline size_t reader_left(const struct reader *in)
{
    return (size_t)(in->end - in->at);
}

static inline size_t reader_offset(const struct reader *in)
{
    return (size_t)(in->at - in->start);
}

static inline void reader_fail(struct reader *in)
{
    in->at = in->end;
    in->overrun = true;
}

/* Moves to `offset` from the start. */
static inline void reader_seek(struct reader *in, uint64_t offset)
{
    if (in->overrun || offset > (size_t)(in->end - in->start))
        reader_fail(in);
    else
        in->at = in->start + offset;
}

/* Passes over `size` bytes. Returns where they start, or NULL. */
static inline const uint8_t *read_bytes(struct reader *in, uint64_t size)
{
    const uint8_t *bytes = in->at;
    if (UNLIKELY(size > reader_left(in) || !bytes)) {
        reader_fail(in);
        return NULL;
    }
    in->at += size;
    return bytes;
}

/* Passes over `size` bytes. Returns a reader of those alone. */
static inline struct reader read_block(struct reader *in, uint64_t size)
{
    return reader_over(read_bytes(in, size), (size_t)size, in->order);
}

static inline uint64_t read_unsigned_inline(struct reader *in, size_t size)
{
    const uint8_t *bytes = read_bytes(in, size <= sizeof(uint64_t) ? size : UINT64_MAX);
    return bytes ? load_number(bytes, size, in->order) : 0;
}

uint64_t read_unsigned_shared(struct reader *in, size_t size);

/* Reads an unsigned number of 0 to 8 bytes. Files that are built for size would not inline this, so
 * they share one copy. */
static inline uint64_t read_unsigned(struct reader *in, size_t size)
{
#ifdef __OPTIMIZE_SIZE__
    return read_unsigned_shared(in, size);
#else
    return read_unsigned_inline(in, size);
#endif
}

/* Reads a big-endian number of 0 to 8 bytes, for formats that mix the two orders. */
static inline uint64_t read_big_endian(struct reader *in, size_t size)
{
    struct reader field = read_block(in, size);
    field.order = ORDER_BIG;
    return read_unsigned(&field, size);
}

/* Reads a signed number of 1 to 8 bytes. */
static inline int64_t read_signed(struct reader *in, size_t size)
{
    uint64_t sign = UINT64_C(1) << ((8 * size - 1) & 63);
    return (int64_t)((read_unsigned(in, size) ^ sign) - sign);
}

static inline uint8_t read_u8(struct reader *in)
{
    if (LIKELY(in->at < in->end))
        return *in->at++;
    in->overrun = true;
    return 0;
}

static inline uint16_t read_u16(struct reader *in)
{
    return (uint16_t)read_unsigned(in, sizeof(uint16_t));
}

static inline uint32_t read_u32(struct reader *in)
{
    return (uint32_t)read_unsigned(in, sizeof(uint32_t));
}

static inline uint64_t read_u64(struct reader *in)
{
    return read_unsigned(in, sizeof(uint64_t));
}

/* Reads a LEB128 number of any length. Bits past the 64th are dropped. */
uint64_t read_leb(struct reader *in, bool is_signed);

static inline uint64_t read_uleb(struct reader *in)
{
    if (LIKELY(in->at < in->end && *in->at < 0x80))
        return *in->at++;
    return read_leb(in, false);
}

static inline int64_t read_sleb(struct reader *in)
{
    if (LIKELY(in->at < in->end && *in->at < 0x80))
        return (*in->at++ ^ 0x40) - 0x40;
    return (int64_t)read_leb(in, true);
}

/* Reads the digits of a number in text, as many as there are, in a base of at most 16. With none it
 * gives 0, and bits past the 64th are dropped. Unlike strtoul, it is async-signal-safe. */
uint64_t read_digits(struct reader *in, unsigned base);

/* Does the same at the start of `size` bytes of text. */
static inline uint64_t parse_digits(const char *text, size_t size, unsigned base)
{
    struct reader in = reader_over(text, size, ORDER_HOST);
    return read_digits(&in, base);
}

/* Reads a NUL-terminated string. Returns "" if it overruns. */
const char *read_string(struct reader *in);

/* Reads DWARF's initial length (DWARF 5, section 7.4), and sets `*offset_size` to 4 or 8. */
uint64_t read_initial_length(struct reader *in, uint8_t *offset_size);

#endif
