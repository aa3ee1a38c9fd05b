/* Fast hashing for tables and fingerprints. It is not proof against chosen input. */
#ifndef UNSPOOL_BASE_HASH_H
#define UNSPOOL_BASE_HASH_H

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
    uint64_t word;
    hash = hash_word(hash, size);
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_word(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *at++;
    return hash_word(hash, word);
}

#endif
