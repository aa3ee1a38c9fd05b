/* Fast hashing for tables and fingerprints. It is not proof against chosen input. */
#ifndef UNSPOOL_BASE_HASH_H
#define UNSPOOL_BASE_HASH_H

#include "base/number.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* 2^64 divided by the golden ratio. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* Adds a word to a hash. Start from 0. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * HASH_MULTIPLIER;
    return hash ^ hash >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t word = 0;
    hash += size * HASH_MULTIPLIER;
    if (size < sizeof word) {
        while (size > 0)
            word = word << 8 | at[--size];
        return hash_word(hash, word);
    }
    /* The last word overlaps the one before, which spares a loop over the odd bytes. */
    for (const uint8_t *last = at + size - sizeof word;;
         at += min_size(sizeof word, (size_t)(last - at))) {
        memcpy(&word, at, sizeof word);
        hash = hash_word(hash, word);
        if (at == last)
            return hash;
    }
}

#endif
