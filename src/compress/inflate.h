/* Deflate, the coding inside zlib and gzip streams. */
#ifndef UNSPOOL_COMPRESS_INFLATE_H
#define UNSPOOL_COMPRESS_INFLATE_H

#include "compress/formats.h"

enum {
    MAX_MATCH = 258,
    LITLEN_SYMBOLS = 288,
    DISTANCE_SYMBOLS = 32,
    /* The most entries that a complete code can need, second levels included. */
    LITLEN_ENTRIES = 2342,
    DISTANCE_ENTRIES = 402,
};

struct bit_reader {
    const uint8_t *next;
    const uint8_t *end;
    uint64_t bits;
    size_t count;
    size_t padding; /* Zero bits made up past the end. It is an error to consume one. */
};

enum inflate_phase {
    INFLATE_BETWEEN_BLOCKS,
    INFLATE_IN_BLOCK,
    INFLATE_ENDED
};

struct inflate {
    uint32_t litlen[LITLEN_ENTRIES];
    uint32_t distance[DISTANCE_ENTRIES];
    struct bit_reader in;
    enum inflate_phase phase;
    bool last_block;
    bool tables_are_fixed;
    uint8_t lengths[LITLEN_SYMBOLS + DISTANCE_SYMBOLS];
    uint16_t sorted[LITLEN_SYMBOLS];
};

void inflate_start(struct inflate *state);

/* Starts a block, or decodes until the block ends, the input is nearly used up or `produced`
 * reaches `wanted`. Returns false if the data is damaged. */
bool inflate_step(struct decoder *decoder, struct inflate *state, size_t wanted);

#endif
