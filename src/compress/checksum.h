/* The checksums that compressed streams end with. CRC-32 is in compress.h. */
#ifndef UNSPOOL_COMPRESS_CHECKSUM_H
#define UNSPOOL_COMPRESS_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

uint32_t adler32_of(const uint8_t *bytes, size_t size);

/* The ECMA-182 polynomial, reflected, as xz uses it. */
uint64_t crc64_of(const uint8_t *bytes, size_t size);

/* With a seed of 0, as zstd uses it. */
uint64_t xxh64_of(const uint8_t *bytes, size_t size);

#endif
