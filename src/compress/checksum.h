/* The checksums that compressed streams end with. CRC-32 is in compress.h. */
#ifndef UNSPOOL_COMPRESS_CHECKSUM_H
#define UNSPOOL_COMPRESS_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

uint32_t adler32_of(const uint8_t *bytes, size_t size);

/* Continues a CRC with the ECMA-182 polynomial, reflected, as xz uses it. Start with 0. */
uint64_t crc64_update(uint64_t crc, const uint8_t *bytes, size_t size);

enum {
    XXHASH_LANES = 4
};

/* xxHash with a seed of 0: zstd uses the wide one, and LZ4 the narrow one. Adding takes only whole
 * stripes, and counts them in `size`. The caller passes the rest again, to add or to finish. */
struct xxh64 {
    uint64_t lanes[XXHASH_LANES];
    uint64_t size;
};

struct xxh32 {
    uint32_t lanes[XXHASH_LANES];
    uint64_t size;
};

struct xxh64 xxh64_start(void);
void xxh64_add(struct xxh64 *state, const uint8_t *bytes, const uint8_t *end);
uint64_t xxh64_finish(const struct xxh64 *state, const uint8_t *rest, const uint8_t *end);

struct xxh32 xxh32_start(void);
void xxh32_add(struct xxh32 *state, const uint8_t *bytes, const uint8_t *end);
uint32_t xxh32_finish(const struct xxh32 *state, const uint8_t *rest, const uint8_t *end);

#endif
