/* Zstandard's backward bit streams and its finite state entropy tables (RFC 8878, section 4.1). */
#ifndef UNSPOOL_COMPRESS_FSE_H
#define UNSPOOL_COMPRESS_FSE_H

#include "base/reader.h"
#include "compress/formats.h"

enum {
    WINDOW_BITS = 57, /* What a refill guarantees. */
    MAX_FSE_LOG = 9,
    MAX_FSE_SYMBOLS = 53
};

struct fse_cell {
    uint16_t next; /* The next state, before `state_bits` bits are added to it. */
    uint8_t state_bits;
    uint8_t extra_bits;
    uint32_t base;
};

struct fse_table {
    struct fse_cell cells[1 << MAX_FSE_LOG];
    unsigned log;
    bool defined;
};

/* An alphabet. Its values run on without gaps from `first`, so the extra bits give the bases. */
struct alphabet {
    uint8_t symbols;
    uint8_t first;
    uint8_t max_log;
    uint8_t default_log;
    uint8_t extra_bits[MAX_FSE_SYMBOLS];
    int16_t default_counts[MAX_FSE_SYMBOLS];
};

/* Entropy-coded streams are read from their last bit to their first. */
struct backward_bits {
    const uint8_t *start;
    uint64_t window; /* The next bit is the highest. */
    ptrdiff_t left;  /* Negative after an overrun, which reads zeros. */
};

static inline uint64_t window_near_start(const uint8_t *start, ptrdiff_t left)
{
    struct reader in = reader_over(start, sizeof(uint64_t), ORDER_LITTLE);
    return left > 0 ? read_unsigned(&in, (size_t)(left + 7) / 8) << (64 - left) : 0;
}

static ALWAYS_INLINE void bits_refill(struct backward_bits *in)
{
    if (LIKELY(in->left >= WINDOW_BITS))
        in->window = load_word(in->start + ((in->left - WINDOW_BITS) >> 3)) << (-in->left & 7);
    else
        in->window = window_near_start(in->start, in->left);
}

static ALWAYS_INLINE bool bits_open(struct backward_bits *in, struct reader stream)
{
    if (reader_left(&stream) == 0 || stream.end[-1] == 0)
        return false;
    in->start = stream.at;
    in->left = (ptrdiff_t)(8 * (reader_left(&stream) - 1) + top_bit(stream.end[-1]));
    bits_refill(in);
    return true;
}

static ALWAYS_INLINE size_t bits_take(struct backward_bits *in, unsigned count)
{
    uint64_t value = in->window >> 1 >> (count ^ 63);
    in->window <<= count;
    in->left -= (ptrdiff_t)count;
    return (size_t)value;
}

/* Reads a distribution (section 4.1.1) into zeroed `counts`. Returns its log, or 0 if it is bad. */
unsigned fse_read_counts(struct reader *in, const struct alphabet *alphabet, int16_t *counts);

/* Fills in the 2^`log` cells for a distribution. */
void fse_build(struct fse_cell *cells, unsigned log, const struct alphabet *alphabet,
               const int16_t *counts);

static ALWAYS_INLINE const struct fse_cell *
fse_advance(const struct fse_cell *cells, const struct fse_cell *cell, struct backward_bits *in)
{
    return &cells[cell->next + bits_take(in, cell->state_bits)];
}

#endif
