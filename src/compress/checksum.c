/* Computes the checksums that compressed streams end with. */
#include "compress/checksum.h"

#include <stdatomic.h>

#include "base/number.h"
#include "base/reader.h"
#include "compress/formats.h"

enum {
    WORD = sizeof(uint64_t),
    ADLER_MODULUS = 65521,
    /* The most words whose weighted sum fits a 16-bit lane: 255 * (0 + 1 + ... + 22) < 65536. */
    ADLER_RUN = 23,
    /* Few enough bytes that the 64-bit sums cannot overflow between reductions. */
    ADLER_SPAN = 1 << 20
};

struct adler {
    uint64_t sum;
    uint64_t sum_of_sums;
};

/* Adds up a run of words with each of their eight bytes in a 16-bit lane of its own. */
static void adler_add_words(struct adler *adler, const uint8_t *bytes, size_t words)
{
    const uint64_t lanes = UINT64_C(0x00ff00ff00ff00ff);
    uint64_t sums[2] = {0};
    uint64_t earlier[2] = {0};
    for (size_t i = 0; i < words; i++) {
        uint64_t word = load_word(bytes + i * WORD);
        earlier[0] += sums[0];
        earlier[1] += sums[1];
        sums[0] += word & lanes;
        sums[1] += word >> 8 & lanes;
    }
    adler->sum_of_sums += adler->sum * words * WORD;
    for (uint64_t lane = 0; lane < WORD / 2; lane++) {
        uint64_t even = (uint16_t)(sums[0] >> 16 * lane);
        uint64_t odd = (uint16_t)(sums[1] >> 16 * lane);
        uint64_t before = (uint16_t)(earlier[0] >> 16 * lane);
        before += (uint16_t)(earlier[1] >> 16 * lane);
        adler->sum += even + odd;
        adler->sum_of_sums += WORD * before + (WORD - 2 * lane) * (even + odd) - odd;
    }
}

uint32_t adler32_of(const uint8_t *bytes, size_t size)
{
    struct adler adler = {1, 0};
    for (size_t done = 0; done < size;) {
        size_t end = done + min_size(size - done, ADLER_SPAN);
        for (size_t words; (words = min_size((end - done) / WORD, ADLER_RUN)) > 0;) {
            adler_add_words(&adler, bytes + done, words);
            done += words * WORD;
        }
        for (; done < end; done++) {
            adler.sum += bytes[done];
            adler.sum_of_sums += adler.sum;
        }
        adler.sum %= ADLER_MODULUS;
        adler.sum_of_sums %= ADLER_MODULUS;
    }
    return (uint32_t)(adler.sum_of_sums << 16 | adler.sum);
}

/* Returns a reflected CRC's remainder after `bits` more zero bits. */
static uint64_t crc_shift(uint64_t remainder, uint64_t polynomial, unsigned bits)
{
    while (bits-- > 0)
        remainder = remainder >> 1 ^ (remainder & 1 ? polynomial : 0);
    return remainder;
}

/* Slice n holds the remainder of each byte followed by n zeros. The first callers build the table.
 * They all store the same values, so they need no lock. */
static _Atomic uint32_t crc32_slices[WORD][256];
static atomic_bool crc32_ready;

static uint32_t crc32_slice(unsigned slice, uint64_t byte)
{
    return atomic_load_explicit(&crc32_slices[slice][(uint8_t)byte], memory_order_relaxed);
}

static void crc32_prepare(void)
{
    /* Pairs with the release below. */
    if (atomic_load_explicit(&crc32_ready, memory_order_acquire))
        return;
    for (unsigned slice = 0; slice < WORD; slice++) {
        for (uint32_t byte = 0; byte < 256; byte++) {
            uint32_t shorter = slice > 0 ? crc32_slice(slice - 1, byte) : 0;
            uint32_t remainder = slice > 0 ? shorter >> 8 ^ crc32_slice(0, shorter)
                                           : (uint32_t)crc_shift(byte, 0xedb88320, 8);
            atomic_store_explicit(&crc32_slices[slice][byte], remainder, memory_order_relaxed);
        }
    }
    atomic_store_explicit(&crc32_ready, true, memory_order_release);
}

uint32_t crc32_update(uint32_t crc, const uint8_t *bytes, size_t size)
{
    crc32_prepare();
    crc = ~crc;
    for (; size >= WORD; bytes += WORD, size -= WORD) {
        uint64_t word = load_word(bytes);
        /* The upper half does not wait for the previous word. */
        uint32_t upper = crc32_slice(3, word >> 32) ^ crc32_slice(2, word >> 40) ^
                         crc32_slice(1, word >> 48) ^ crc32_slice(0, word >> 56);
        crc ^= (uint32_t)word;
        crc = upper ^ crc32_slice(7, crc) ^ crc32_slice(6, crc >> 8) ^ crc32_slice(5, crc >> 16) ^
              crc32_slice(4, crc >> 24);
    }
    for (; size > 0; size--)
        crc = crc >> 8 ^ crc32_slice(0, crc ^ *bytes++);
    return ~crc;
}

uint64_t crc64_update(uint64_t crc, const uint8_t *bytes, size_t size)
{
    /* A byte's remainder is that of its low half plus that of its high half. Two tables of 16 are
     * cheap enough to build each time, and still outrun LZMA several times over. */
    const uint64_t polynomial = UINT64_C(0xc96c5795d7870f42);
    uint64_t low[16];
    uint64_t high[16];
    for (uint64_t half = 0; half < 16; half++) {
        high[half] = crc_shift(half, polynomial, 4);
        low[half] = crc_shift(high[half], polynomial, 4);
    }
    crc = ~crc;
    for (; size > 0; size--) {
        crc ^= *bytes++;
        crc = crc >> 8 ^ low[crc & 15] ^ high[crc >> 4 & 15];
    }
    return ~crc;
}

#define PRIME_1 UINT64_C(0x9e3779b185ebca87)
#define PRIME_2 UINT64_C(0xc2b2ae3d27d4eb4f)
#define PRIME_3 UINT64_C(0x165667b19e3779f9)
#define PRIME_4 UINT64_C(0x85ebca77c2b2ae63)
#define PRIME_5 UINT64_C(0x27d4eb2f165667c5)

static uint64_t rotate_left(uint64_t value, unsigned bits)
{
    return value << bits | value >> (64 - bits);
}

static uint64_t xxh64_round(uint64_t accumulator, uint64_t word)
{
    return rotate_left(accumulator + word * PRIME_2, 31) * PRIME_1;
}

struct xxh64 xxh64_start(void)
{
    return (struct xxh64){{PRIME_1 + PRIME_2, PRIME_2, 0, -PRIME_1}, 0};
}

void xxh64_add(struct xxh64 *state, const uint8_t *bytes, const uint8_t *end)
{
    struct xxh64 hash = *state;
    for (; (size_t)(end - bytes) >= sizeof hash.lanes; bytes += sizeof hash.lanes) {
#pragma GCC unroll 4
        for (size_t i = 0; i < XXHASH_LANES; i++)
            hash.lanes[i] = xxh64_round(hash.lanes[i], load_word(bytes + i * WORD));
        hash.size += sizeof hash.lanes;
    }
    *state = hash;
}

static uint64_t xxh64_merge(const uint64_t lanes[XXHASH_LANES])
{
    uint64_t hash = rotate_left(lanes[0], 1) + rotate_left(lanes[1], 7) +
                    rotate_left(lanes[2], 12) + rotate_left(lanes[3], 18);
    for (size_t i = 0; i < XXHASH_LANES; i++)
        hash = (hash ^ xxh64_round(0, lanes[i])) * PRIME_1 + PRIME_4;
    return hash;
}

uint64_t xxh64_finish(const struct xxh64 *state, const uint8_t *rest, const uint8_t *end)
{
    struct reader in = reader_over(rest, (size_t)(end - rest), ORDER_LITTLE);
    uint64_t hash =
        (state->size > 0 ? xxh64_merge(state->lanes) : PRIME_5) + state->size + reader_left(&in);
    while (reader_left(&in) >= WORD)
        hash = rotate_left(hash ^ xxh64_round(0, read_u64(&in)), 27) * PRIME_1 + PRIME_4;
    if (reader_left(&in) >= sizeof(uint32_t))
        hash = rotate_left(hash ^ read_u32(&in) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    while (reader_left(&in) > 0)
        hash = rotate_left(hash ^ read_u8(&in) * PRIME_5, 11) * PRIME_1;
    hash = (hash ^ hash >> 33) * PRIME_2;
    hash = (hash ^ hash >> 29) * PRIME_3;
    return hash ^ hash >> 32;
}

#define SMALL_PRIME_1 UINT32_C(0x9e3779b1)
#define SMALL_PRIME_2 UINT32_C(0x85ebca77)
#define SMALL_PRIME_3 UINT32_C(0xc2b2ae3d)
#define SMALL_PRIME_4 UINT32_C(0x27d4eb2f)
#define SMALL_PRIME_5 UINT32_C(0x165667b1)

static uint32_t rotate_left32(uint32_t value, unsigned bits)
{
    return value << bits | value >> (32 - bits);
}

struct xxh32 xxh32_start(void)
{
    return (struct xxh32){{SMALL_PRIME_1 + SMALL_PRIME_2, SMALL_PRIME_2, 0, -SMALL_PRIME_1}, 0};
}

void xxh32_add(struct xxh32 *state, const uint8_t *bytes, const uint8_t *end)
{
    struct xxh32 hash = *state;
    for (; (size_t)(end - bytes) >= sizeof hash.lanes; bytes += sizeof hash.lanes) {
#pragma GCC unroll 4
        for (size_t i = 0; i < XXHASH_LANES; i++) {
            uint32_t word =
                (uint32_t)load_number(bytes + i * sizeof word, sizeof word, ORDER_LITTLE);
            hash.lanes[i] = rotate_left32(hash.lanes[i] + word * SMALL_PRIME_2, 13) * SMALL_PRIME_1;
        }
        hash.size += sizeof hash.lanes;
    }
    *state = hash;
}

uint32_t xxh32_finish(const struct xxh32 *state, const uint8_t *rest, const uint8_t *end)
{
    struct reader in = reader_over(rest, (size_t)(end - rest), ORDER_LITTLE);
    const uint32_t *lanes = state->lanes;
    uint32_t hash = state->size == 0
                        ? SMALL_PRIME_5
                        : rotate_left32(lanes[0], 1) + rotate_left32(lanes[1], 7) +
                              rotate_left32(lanes[2], 12) + rotate_left32(lanes[3], 18);
    hash += (uint32_t)(state->size + reader_left(&in));
    while (reader_left(&in) >= sizeof(uint32_t))
        hash = rotate_left32(hash + read_u32(&in) * SMALL_PRIME_3, 17) * SMALL_PRIME_4;
    while (reader_left(&in) > 0)
        hash = rotate_left32(hash + read_u8(&in) * SMALL_PRIME_5, 11) * SMALL_PRIME_1;
    hash = (hash ^ hash >> 15) * SMALL_PRIME_2;
    hash = (hash ^ hash >> 13) * SMALL_PRIME_3;
    return hash ^ hash >> 16;
}
