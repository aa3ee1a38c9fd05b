/* LZMA2, the coding of a block in an .xz file. */
#ifndef UNSPOOL_COMPRESS_LZMA2_H
#define UNSPOOL_COMPRESS_LZMA2_H

#include "base/reader.h"
#include "compress/formats.h"

enum {
    PROBABILITY_BITS = 11,
    ADAPTATION_SHIFT = 5,
    STATES = 12,
    LITERAL_STATES = 7, /* The states below this follow a literal. */
    MAX_CONTEXT_BITS = 4,
    POSITION_STATES = 1 << MAX_CONTEXT_BITS,
    MIN_MATCH = 2,
    SLOT_BITS = 6,
    FIRST_DIRECT_SLOT = 14,
    ALIGN_BITS = 4,
    LZMA2_LARGEST_CHUNK = 2 << 20
};

typedef uint16_t probability;

struct length_model {
    probability is_long[2];
    probability low[POSITION_STATES][8];
    probability middle[POSITION_STATES][8];
    probability high[256];
};

struct lzma_model {
    probability is_match[STATES][POSITION_STATES];
    probability is_repeat[STATES];
    probability is_older[3][STATES];
    probability is_long_repeat[STATES][POSITION_STATES];
    probability slot[4][1 << SLOT_BITS];
    probability low_distance[128 - FIRST_DIRECT_SLOT + 1];
    probability align[1 << ALIGN_BITS];
    struct length_model match_length;
    struct length_model repeat_length;
    probability literal[1 << MAX_CONTEXT_BITS][0x300];
};

struct range_decoder {
    struct reader in;
    uint32_t range;
    uint32_t code;
};

enum lzma2_phase {
    LZMA2_BETWEEN_CHUNKS,
    LZMA2_IN_CHUNK,
    LZMA2_ENDED
};

struct lzma2 {
    enum lzma2_phase phase;
    uint64_t dictionary_start; /* A position in the output. */
    size_t chunk_end;          /* An offset in it. */
    bool needs_dictionary;
    bool needs_properties;

    unsigned literal_context_bits;
    size_t literal_position_mask;
    size_t position_mask;
    unsigned state;
    uint32_t recent[4]; /* The last distances, each less 1. */
    struct range_decoder range;
    union {
        struct lzma_model model;
        probability probabilities[sizeof(struct lzma_model) / sizeof(probability)];
    };
};

void lzma2_start(struct lzma2 *lzma);

/* Starts a chunk if none is under way, and decodes until it ends or `produced` reaches `wanted`.
 * Returns false if the data is damaged. */
bool lzma2_step(struct decoder *decoder, struct lzma2 *lzma, size_t wanted);

#endif
