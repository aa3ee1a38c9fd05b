/* Builds finite state entropy tables. */
#include "compress/fse.h"

#include "base/number.h"

/* Reads up to 16 bits, at a bit position that the caller checks afterwards. */
static unsigned safe_read_forward(struct reader in, size_t position, unsigned count)
{
    read_bytes(&in, position / 8);
    uint64_t bits = read_unsigned(&in, min_size(reader_left(&in), 3)) >> position % 8;
    return (unsigned)bits & ((1U << count) - 1);
}

unsigned fse_read_counts(struct reader *in, const struct alphabet *alphabet, int16_t *counts)
{
    unsigned log = 5 + safe_read_forward(*in, 0, 4);
    size_t position = 4;
    unsigned symbol = 0;
    for (unsigned remaining = 1U << log; remaining > 0;) {
        if (log > alphabet->max_log || symbol >= alphabet->symbols)
            return 0;
        /* Values up to remaining + 1 can occur. The codes left over shorten the smallest ones. */
        unsigned bits = top_bit(remaining + 1);
        unsigned short_values = (2U << bits) - 2 - remaining;
        unsigned value = safe_read_forward(*in, position, bits);
        if (value >= short_values && safe_read_forward(*in, position++ + bits, 1))
            value += (1U << bits) - short_values;
        position += bits;
        counts[symbol++] = (int16_t)((int)value - 1);
        remaining -= value == 0 ? 1 : value - 1;
        for (unsigned zeros = 3; value == 1 && zeros == 3; position += 2) {
            zeros = safe_read_forward(*in, position, 2);
            symbol += zeros;
        }
    }
    return read_bytes(in, (position + 7) / 8) ? log : 0;
}

void fse_build(struct fse_cell *cells, unsigned log, const struct alphabet *alphabet,
               const int16_t *counts)
{
    uint32_t bases[MAX_FSE_SYMBOLS];
    uint16_t states[MAX_FSE_SYMBOLS];
    uint32_t size = 1U << log;
    uint32_t common = size; /* Symbols of a probability "less than 1" take the cells after these. */
    for (uint32_t symbol = 0, base = alphabet->first; symbol < alphabet->symbols; symbol++) {
        bases[symbol] = base;
        base += UINT32_C(1) << alphabet->extra_bits[symbol];
        states[symbol] = counts[symbol] < 0 ? 1 : (uint16_t)counts[symbol];
        if (counts[symbol] < 0)
            cells[--common].base = symbol;
    }
    for (uint32_t symbol = 0, at = 0; symbol < alphabet->symbols; symbol++) {
        for (int i = 0; i < counts[symbol]; i++) {
            cells[at].base = symbol;
            do
                at = (at + size / 2 + size / 8 + 3) & (size - 1);
            while (at >= common);
        }
    }
    for (uint32_t at = 0; at < size; at++) {
        uint32_t symbol = cells[at].base;
        uint32_t state = states[symbol]++;
        unsigned bits = log - top_bit(state);
        cells[at] = (struct fse_cell){(uint16_t)((state << bits) - size), (uint8_t)bits,
                                      alphabet->extra_bits[symbol], bases[symbol]};
    }
}
